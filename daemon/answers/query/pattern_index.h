/* SPDX-License-Identifier: MIT */
/* Holds a value against many patterns, in a time that hardly depends on how many. */
#ifndef IOLENS_QUERY_PATTERN_INDEX_H
#define IOLENS_QUERY_PATTERN_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum pattern_kinds {
	LITERAL_PATTERNS = 1,
	WILDCARD_PATTERNS = 2,
	ALL_PATTERNS = LITERAL_PATTERNS | WILDCARD_PATTERNS,
};

struct pattern_index;

/* The patterns must outlast it. */
struct pattern_index *pattern_index_new(char *const *patterns, size_t count);
void pattern_index_free(struct pattern_index *index);
/* Whether any pattern of those kinds matches. A NULL index has no patterns. */
bool pattern_index_matches(struct pattern_index *index, const char *value,
			   enum pattern_kinds kinds);
/* Roughly the nanoseconds that all its matching has taken. Patterns can defeat the index. */
uint64_t pattern_index_effort(const struct pattern_index *index);

#endif
