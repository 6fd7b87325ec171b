// SPDX-License-Identifier: MIT
#include "proto/units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)
#define MAX_DENOMINATOR 1000000000000000000ULL

struct unit {
	uint64_t size;
	const char *names; /* separated by spaces; the first is the one printed */
};

static const struct unit durations[] = {
	{ 1, "ns nsec nsecs nanosecond nanoseconds" },
	/* The micro sign, and the Greek letter that looks the same. */
	{ NS_PER_US, "us \u00b5s \u03bcs usec usecs microsecond microseconds" },
	{ NS_PER_MS, "ms msec msecs millisecond milliseconds" },
	{ NS_PER_SECOND, "s sec secs second seconds" },
	{ NS_PER_MINUTE, "min m mins minute minutes" },
	{ NS_PER_HOUR, "h hr hrs hour hours" },
	{ NS_PER_DAY, "d day days" },
	{ 0 },
};

static const struct unit sizes[] = {
	{ 1, "B byte bytes" },
	{ 1ULL << 10, "KiB K KB Ki" },
	{ 1ULL << 20, "MiB M MB Mi" },
	{ 1ULL << 30, "GiB G GB Gi" },
	{ 1ULL << 40, "TiB T TB Ti" },
	{ 1ULL << 50, "PiB P PB Pi" },
	{ 0 },
};

static const struct unit counts[] = {
	{ 1, "" },           { 1000, "k" },          { 1000000, "M" },
	{ 1000000000, "G" }, { 1000000000000, "T" }, { 0 },
};

/* Kept as integers, so that "0.1s" is exactly 100,000,000 ns. */
struct decimal {
	uint64_t whole, numerator, denominator;
};

static const char *skip_spaces(const char *text)
{
	static const char no_break_space[] = "\u00a0";

	for (;;) {
		if (isspace((unsigned char)*text))
			text++;
		else if (strncmp(text, no_break_space, strlen(no_break_space)) == 0)
			text += strlen(no_break_space);
		else
			return text;
	}
}

/* Returns where the number ends, or NULL. */
static const char *read_decimal(const char *text, struct decimal *number)
{
	bool any_digit = false;

	*number = (struct decimal){ .denominator = 1 };
	for (; isdigit((unsigned char)*text); text++, any_digit = true)
		if (__builtin_mul_overflow(number->whole, 10, &number->whole) ||
		    __builtin_add_overflow(number->whole, *text - '0', &number->whole))
			return NULL;
	if (*text == '.')
		for (text++; isdigit((unsigned char)*text); text++, any_digit = true)
			if (number->denominator < MAX_DENOMINATOR) {
				number->numerator =
					number->numerator * 10 + (uint64_t)(*text - '0');
				number->denominator *= 10;
			}
	return any_digit && *text != '.' ? text : NULL;
}

/* Returns 0 for a name that no unit has. */
static uint64_t unit_size(const struct unit *unit, const char *name, size_t length)
{
	for (; unit->size; unit++)
		for (const char *known = unit->names; *known; known += strspn(known, " ")) {
			size_t known_length = strcspn(known, " ");

			if (known_length == length && strncasecmp(known, name, length) == 0)
				return unit->size;
			known += known_length;
		}
	return 0;
}

/* With `compound`, terms in falling units add up: "1h30m". */
static bool parse_quantity(const char *text, const struct unit *units, uint64_t bare_size,
			   bool compound, uint64_t *value)
{
	unsigned __int128 total = 0;
	uint64_t previous_size = 0;

	text = skip_spaces(text);
	do {
		struct decimal number;
		size_t length = 0;

		text = read_decimal(text, &number);
		if (!text)
			return false;
		text = skip_spaces(text);
		while (text[length] && !isdigit((unsigned char)text[length]) &&
		       skip_spaces(text + length) == text + length)
			length++;
		bool bare = !length && !*text && !previous_size;
		uint64_t size = bare ? bare_size : unit_size(units, text, length);

		if (!size || (previous_size && (!compound || size >= previous_size)))
			return false;
		total += (unsigned __int128)number.whole * size +
			 ((unsigned __int128)number.numerator * size + number.denominator / 2) /
				 number.denominator;
		previous_size = size;
		text = skip_spaces(text + length);
	} while (*text);
	if (total > UINT64_MAX)
		return false;
	*value = (uint64_t)total;
	return true;
}

bool parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
	return parse_quantity(text, durations, bare_unit_ns, true, ns);
}

bool parse_size(const char *text, uint64_t *bytes)
{
	return parse_quantity(text, sizes, 1, false, bytes);
}

static int decimals_for(double value)
{
	return value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
}

static struct unit_text format_quantity(double value, const struct unit *unit)
{
	struct unit_text out = { "-" };
	const char *sign = value < 0 ? "-" : "";

	if (!isfinite(value))
		return out;
	value = value <= 0 ? 0 - value : value;
	/* Move up as soon as rounding would reach the next unit: 999.6us is 1.00ms. */
	for (; unit[1].size; unit++) {
		double ratio = (double)unit[1].size / (double)unit->size;

		if (value / (double)unit->size < ratio - (ratio > 100 ? 0.5 : 0.05))
			break;
	}
	value /= (double)unit->size;

	int name_length = (int)strcspn(unit->names, " ");
	bool whole = unit->size == 1 && value == (double)(int)value;

	/* A small rate must not read as zero. */
	if (value >= 1e9 || (value > 0 && value < 0.01))
		snprintf(out.text, sizeof(out.text), "%s%.1g%.*s", sign, value, name_length,
			 unit->names);
	else
		snprintf(out.text, sizeof(out.text), "%s%.*f%.*s", sign,
			 whole ? 0 : decimals_for(value), value, name_length, unit->names);
	return out;
}

struct unit_text format_duration(double ns)
{
	return format_quantity(ns, durations);
}

struct unit_text format_size(double bytes)
{
	return format_quantity(bytes, sizes);
}

struct unit_text format_count(double count)
{
	return format_quantity(count, counts);
}

static struct unit_text exact_quantity(uint64_t value, const struct unit *unit)
{
	struct unit_text out;

	while (value && unit[1].size && value % unit[1].size == 0)
		unit++;
	snprintf(out.text, sizeof(out.text), "%llu%.*s", (unsigned long long)(value / unit->size),
		 (int)strcspn(unit->names, " "), unit->names);
	return out;
}

struct unit_text exact_duration(uint64_t ns)
{
	return exact_quantity(ns, durations);
}

struct unit_text exact_size(uint64_t bytes)
{
	return exact_quantity(bytes, sizes);
}
