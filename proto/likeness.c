// SPDX-License-Identifier: MIT
#include "proto/likeness.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/memory.h"

#define LONGEST_COMPARED 63
#define SHORTEST_PART 3
#define MOST_EDITS 2
#define UNLIKE UINT_MAX

/* Letters added, dropped, replaced or swapped with the next. Case is free. */
static unsigned edits_between(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned char cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t k = 0; k <= b_length; k++) {
			if (!i || !k) {
				cost[i][k] = (unsigned char)(i + k);
				continue;
			}
			int x = tolower((unsigned char)a[i - 1]),
			    y = tolower((unsigned char)b[k - 1]);
			int best = MIN(MIN(cost[i - 1][k], cost[i][k - 1]) + 1,
				       cost[i - 1][k - 1] + (x != y));

			if (i > 1 && k > 1 && x == tolower((unsigned char)b[k - 2]) &&
			    y == tolower((unsigned char)a[i - 2]))
				best = MIN(best, cost[i - 2][k - 2] + 1);
			cost[i][k] = (unsigned char)best;
		}
	}
	return cost[a_length][b_length];
}

/* A slip of the fingers comes before a name that is only a part of the other. */
static unsigned distance_to(struct guesses *guesses, const char *name)
{
	size_t typed_length = strlen(guesses->typed), length = strlen(name);
	size_t shorter = MIN(typed_length, length), longer = MAX(typed_length, length);

	guesses->steps += longer;
	if (longer <= LONGEST_COMPARED && longer - shorter <= MOST_EDITS) {
		unsigned edits = edits_between(guesses->typed, typed_length, name, length);

		guesses->steps += longer * shorter;
		if (edits <= MIN(longer / 3, MOST_EDITS))
			return edits;
	}
	if (shorter >= SHORTEST_PART &&
	    (strcasestr(name, guesses->typed) || !strncasecmp(guesses->typed, name, length)))
		return MOST_EDITS + (unsigned)(longer - shorter);
	return UNLIKE;
}

void guesses_consider(struct guesses *guesses, const char *name)
{
	unsigned distance = distance_to(guesses, name);
	size_t place = 0;

	if (distance == UNLIKE)
		return;
	for (; guesses->names[place] && guesses->distances[place] <= distance; place++) {
		int order = strcmp(guesses->names[place], name);

		if (!order)
			return;
		if (order > 0 && guesses->distances[place] == distance)
			break;
	}
	if (place == MOST_GUESSES)
		return;
	free(guesses->names[MOST_GUESSES - 1]);
	for (size_t i = MOST_GUESSES - 1; i > place; i--) {
		guesses->names[i] = guesses->names[i - 1];
		guesses->distances[i] = guesses->distances[i - 1];
	}
	guesses->names[place] = xstrdup(name);
	guesses->distances[place] = distance;
}

char *guesses_question(const struct guesses *guesses, const char *prefix)
{
	char *text = xstrdup("");

	for (char *const *name = guesses->names; *name; name++) {
		char *longer = xasprintf("%s%s%s%s%s", text, *text ? " or " : "; did you mean ",
					 prefix, *name, name[1] ? "" : "?");

		free(text);
		text = longer;
	}
	return text;
}

void guesses_clear(struct guesses *guesses)
{
	for (size_t i = 0; i < MOST_GUESSES; i++) {
		free(guesses->names[i]);
		guesses->names[i] = NULL;
	}
}
