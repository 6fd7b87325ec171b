// SPDX-License-Identifier: MIT
#include "daemon/collectors/xfs/stats.h"

#include <string.h>

#define MAX_COLUMNS 10
/* No counter gains this much between two readings, so such a step backwards is no wrap. */
#define IMPOSSIBLE_INCREASE (1U << 30)

#define AS_PLACE(name, line, column, ...) { line, sizeof(line) - 1, column },

static const struct place {
	const char *line;
	size_t line_length;
	size_t column;
} places[XFS_STAT_COUNT] = { XFS_STATS(AS_PLACE) };

static size_t parse_numbers(uint64_t *numbers, const char *at, const char *end)
{
	size_t count = 0;

	while (count < MAX_COLUMNS && at < end && *at == ' ') {
		const char *digits = ++at;
		uint64_t number = 0;

		for (; at < end && *at >= '0' && *at <= '9'; at++)
			if (__builtin_mul_overflow(number, 10, &number) ||
			    __builtin_add_overflow(number, *at - '0', &number))
				return count;
		if (at == digits || (at < end && *at != ' '))
			return count;
		numbers[count++] = number;
	}
	return count;
}

/* Returns the bits of the stats that it holds. */
static uint64_t parse_line(struct xfs_stats *stats, const char *line, const char *end)
{
	const char *space = memchr(line, ' ', (size_t)(end - line));
	uint64_t numbers[MAX_COLUMNS], found = 0;
	size_t count = 0;

	for (size_t i = 0; space && i < XFS_STAT_COUNT; i++) {
		const struct place *place = &places[i];

		if (place->line_length != (size_t)(space - line) || *place->line != *line ||
		    memcmp(place->line, line, place->line_length) != 0)
			continue;
		if (!count)
			count = parse_numbers(numbers, space, end);
		if (place->column < count) {
			stats->values[i] = numbers[place->column];
			found |= 1ULL << i;
		}
	}
	return found;
}

bool xfs_stats_parse(struct xfs_stats *stats, const char *text, size_t length)
{
	_Static_assert(XFS_STAT_COUNT < 64, "one bit for each stat");
	uint64_t found = 0;

	*stats = (struct xfs_stats){ 0 };
	for (size_t start = 0; start < length;) {
		const char *end = memchr(text + start, '\n', length - start);

		if (!end)
			end = text + length;
		found |= parse_line(stats, text + start, end);
		start = (size_t)(end - text) + 1;
	}
	return found == (1ULL << XFS_STAT_COUNT) - 1;
}

static bool has_64_bits(size_t stat)
{
	return strcmp(places[stat].line, "xpc") == 0;
}

bool xfs_stats_increase(struct xfs_stats *increase, const struct xfs_stats *before,
			const struct xfs_stats *after)
{
	for (size_t i = 0; i < XFS_STAT_COUNT; i++) {
		increase->values[i] = after->values[i] - before->values[i];
		if (after->values[i] >= before->values[i])
			continue;
		increase->values[i] &= UINT32_MAX;
		if (has_64_bits(i) || increase->values[i] >= IMPOSSIBLE_INCREASE) {
			*increase = *after;
			return false;
		}
	}
	return true;
}
