/* SPDX-License-Identifier: MIT */
/* The page's files, which embed.cmake puts into the program. */
#ifndef IOLENS_ASSETS_H
#define IOLENS_ASSETS_H

#include <stddef.h>

struct asset {
	const char *path;
	const unsigned char *bytes;
	size_t size;
};

/* Ends with an empty one. */
extern const struct asset assets[];

#endif
