// SPDX-License-Identifier: MIT
/*
 * A gram is four consecutive bytes, where a text counts as having NULs before and after it. Each
 * pattern is filed under the rarest gram that all its matches must hold, and is tried only on
 * values that hold it. One with no such gram, such as *a*b*, is tried on every value.
 */
#include "daemon/answers/query/pattern_index.h"

#include <stdlib.h>

#include "proto/label.h"
#include "proto/memory.h"

#define GRAM_BYTES 4
#define NO_GRAM 0
#define SLOTS_PER_PATTERN 8
#define EFFORT_PER_STEP 2
#define STEPS_PER_TRY 4

struct filed_pattern {
	const char *text;
	uint32_t gram;
	enum pattern_kinds kind;
	const struct filed_pattern *next;
};

struct pattern_index {
	struct filed_pattern *patterns;
	const struct filed_pattern **slots, *gramless;
	size_t slot_count;
	size_t steps;
};

static size_t slot_of(const struct pattern_index *index, uint32_t gram)
{
	return (uint64_t)(gram * 2654435761U) * index->slot_count >> 32;
}

struct gram_reader {
	const char *next; /* NULL after the end */
	uint32_t gram;
	size_t known_bytes;
};

static struct gram_reader grams_of(const char *pattern)
{
	return (struct gram_reader){ pattern, .known_bytes = GRAM_BYTES };
}

static bool next_gram(struct gram_reader *reader)
{
	while (reader->next) {
		bool quoted = reader->next[0] == '\\' && reader->next[1] == '*';
		unsigned char byte = (unsigned char)reader->next[quoted];

		reader->next = byte ? reader->next + 1 + quoted : NULL;
		reader->gram = reader->gram << 8 | byte;
		reader->known_bytes = byte == '*' && !quoted ? 0 : reader->known_bytes + 1;
		if (reader->known_bytes >= GRAM_BYTES)
			return true;
	}
	return false;
}

/* Among equals the last is best, since paths tend to begin alike. */
static uint32_t rarest_gram(const struct pattern_index *index, const char *pattern,
			    const uint32_t *uses)
{
	uint32_t rarest = NO_GRAM;

	for (struct gram_reader reader = grams_of(pattern); next_gram(&reader);)
		if (rarest == NO_GRAM ||
		    uses[slot_of(index, reader.gram)] <= uses[slot_of(index, rarest)])
			rarest = reader.gram;
	return rarest;
}

struct pattern_index *pattern_index_new(char *const *patterns, size_t count)
{
	struct pattern_index *index = xcalloc(1, sizeof(*index));

	index->slot_count = SLOTS_PER_PATTERN * (count + 1);
	index->slots = xcalloc(index->slot_count, sizeof(const struct filed_pattern *));
	index->patterns = xcalloc(count, sizeof(*index->patterns));

	uint32_t *uses = xcalloc(index->slot_count, sizeof(*uses));

	for (size_t i = 0; i < count; i++)
		for (struct gram_reader reader = grams_of(patterns[i]); next_gram(&reader);)
			uses[slot_of(index, reader.gram)]++;
	for (size_t i = 0; i < count; i++) {
		uint32_t gram = rarest_gram(index, patterns[i], uses);
		const struct filed_pattern **first =
			gram == NO_GRAM ? &index->gramless : &index->slots[slot_of(index, gram)];

		index->patterns[i] = (struct filed_pattern){ patterns[i], gram,
							     pattern_has_wildcard(patterns[i])
								     ? WILDCARD_PATTERNS
								     : LITERAL_PATTERNS,
							     *first };
		*first = &index->patterns[i];
	}
	free(uses);
	return index;
}

void pattern_index_free(struct pattern_index *index)
{
	if (!index)
		return;
	free(index->patterns);
	free(index->slots);
	free(index);
}

static bool any_matches(struct pattern_index *index, const struct filed_pattern *pattern,
			uint32_t gram, const char *value, enum pattern_kinds kinds)
{
	for (index->steps++; pattern; pattern = pattern->next) {
		index->steps += STEPS_PER_TRY;
		if (pattern->gram == gram && pattern->kind & kinds &&
		    label_matches_counting(pattern->text, value, &index->steps))
			return true;
	}
	return false;
}

bool pattern_index_matches(struct pattern_index *index, const char *value, enum pattern_kinds kinds)
{
	uint32_t gram = 0;

	for (const char *byte = value; index; byte++) {
		gram = gram << 8 | (unsigned char)*byte;
		if (any_matches(index, index->slots[slot_of(index, gram)], gram, value, kinds))
			return true;
		if (!*byte)
			return any_matches(index, index->gramless, NO_GRAM, value, kinds);
	}
	return false;
}

uint64_t pattern_index_effort(const struct pattern_index *index)
{
	return index ? index->steps * EFFORT_PER_STEP : 0;
}
