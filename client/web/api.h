/* SPDX-License-Identifier: MIT */
/* The daemon's read-only methods, for the page. */
#ifndef IOLENS_API_H
#define IOLENS_API_H

#include "client/web/site.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

struct api_reply {
	unsigned status; /* of HTTP */
	const char *type;
	char *text; /* release with free(). NULL when the reply is a file */
	int file;   /* then the caller closes it */
};

/*
 * Gives {"result": ...} or {"error": ...} as the protocol has them; `capture` and `report` give a
 * file. text is the params as JSON, or NULL. view is the `window` and `end` that the page shows,
 * likewise: with it, the answer may come from the archive.
 */
struct api_reply api_call(const struct site *site, const char *name, const char *text,
			  const char *view);

#endif
