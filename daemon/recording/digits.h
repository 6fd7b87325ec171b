/* SPDX-License-Identifier: MIT */
/*
 * A list of whole numbers as text: base 64 digits of five bits each, the lowest first, where the
 * sixth bit says that another digit follows. See docs/archive-format.md.
 */
#ifndef IOLENS_DIGITS_H
#define IOLENS_DIGITS_H

#include <stdbool.h>
#include <stdint.h>

#include "proto/buffer.h"

#define MOST_DIGITS 13

static inline void digits_put(struct buffer *out, uint64_t number)
{
	static const char alphabet[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *start = buffer_room(out, MOST_DIGITS), *end = start;

	for (; number >= 32; number >>= 5)
		*end++ = alphabet[32 + number % 32];
	*end++ = alphabet[number];
	out->length += end - start;
}

/* Differences that are near 0, either way, become small numbers. */
static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}

/* Each digit's value plus 1; 0 for any other byte. */
extern const uint8_t digit_values[256];

/* False at the text's end, or at anything but a number. */
static inline bool digits_take(const char **text, uint64_t *number)
{
	*number = 0;
	for (unsigned shift = 0; shift < 64; shift += 5) {
		unsigned digit = digit_values[(uint8_t) * *text];

		if (!digit--)
			return false;
		++*text;
		*number |= (uint64_t)(digit % 32) << shift;
		if (digit < 32)
			return true;
	}
	return false;
}

#endif
