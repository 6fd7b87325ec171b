/* SPDX-License-Identifier: MIT */
/* Shortening a list of names so that they can still be told apart. */
#ifndef IOLENS_SHORTEN_H
#define IOLENS_SHORTEN_H

#include <stddef.h>

/*
 * Replaces each safe text from malloc() by one of at most this width. Names that differ stay
 * different: where that cannot be done, they are left as they were.
 */
void shorten_names(char **names, size_t count, size_t width);

#endif
