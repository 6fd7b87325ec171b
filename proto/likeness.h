/* SPDX-License-Identifier: MIT */
/* Which known name a mistyped one may have meant. */
#ifndef IOLENS_LIKENESS_H
#define IOLENS_LIKENESS_H

#include <stddef.h>

#define MOST_GUESSES 3

/* The best guesses so far, best first. Starts zeroed, but for `typed`. */
struct guesses {
	const char *typed;
	char *names[MOST_GUESSES + 1]; /* ends with NULL */
	unsigned distances[MOST_GUESSES];
	size_t steps; /* of work, for a caller that must bound it */
};

/* Keeps a copy of the name, if it is like the typed one and among the best. */
void guesses_consider(struct guesses *guesses, const char *name);
/* "; did you mean PREFIXa or PREFIXb?", or "" without a guess. Release with free(). */
char *guesses_question(const struct guesses *guesses, const char *prefix);
void guesses_clear(struct guesses *guesses);

#endif
