/* SPDX-License-Identifier: MIT */
/* The daemon's read-only methods, for the page. */
#ifndef IOLENS_API_H
#define IOLENS_API_H

#include "client/web/site.h"

/*
 * Gives {"result": ...} or {"error": ...} as the protocol has them, and an HTTP status. params is
 * JSON, or NULL. view is the `window` and `end` that the page shows, likewise: with it, the answer
 * may come from the archive. Release with free().
 */
char *api_call(const struct site *site, const char *method, const char *params, const char *view,
	       unsigned *status);

#endif
