/* SPDX-License-Identifier: MIT */
/* The daemon's totals in Prometheus's text format. */
#ifndef IOLENS_EXPOSITION_H
#define IOLENS_EXPOSITION_H

#include "client/lib/connection.h"

#include <stdbool.h>

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define WHO_OPTION                                                                                 \
	{                                                                                          \
		"who", NULL, "export the cgroup and app labels too (many more series)"             \
	}

/*
 * Release with free(). When the daemon cannot be asked, sets the failure and gives `iolens_up 0`
 * alone. It also sets the failure when the text is incomplete. `tasks` is how many processes to
 * add.
 */
char *exposition_scrape(struct connection *connection, bool with_who, unsigned tasks,
			struct failure *failure);

#endif
