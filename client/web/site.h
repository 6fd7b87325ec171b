/* SPDX-License-Identifier: MIT */
/* What iolens-web serves, and to whom. */
#ifndef IOLENS_SITE_H
#define IOLENS_SITE_H

#include "client/lib/source.h"

#include <microhttpd.h>
#include <stdbool.h>

struct site {
	const char *socket_path;
	int timeout_ms;
	struct source *source;     /* all threads share it: see api.c */
	const char *allowed_hosts; /* names with commas between, or NULL */
	bool show_paths;
	bool with_who;
	bool metrics_only;
};

/* Takes the listening socket. Serves from threads of its own until MHD_stop_daemon(). */
struct MHD_Daemon *site_start(const struct site *site, int listener);

#endif
