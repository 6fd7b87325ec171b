/* SPDX-License-Identifier: MIT */
/* Keeps at hand the part of a source that the last question was about. */
#ifndef IOLENS_HELPER_SHELF_H
#define IOLENS_HELPER_SHELF_H

#include "daemon/answers/method.h"
#include "daemon/archive/replay/replay.h"

/* Starts zeroed. */
struct shelf {
	struct source *source;
	struct replay *replay;
	struct period asked; /* when that was loaded */
	bool with_history;
	struct daemon_link link; /* to the daemon whose memory follows the files */
};

/* `socket_path` may be NULL. Returns 0, or -1 and the problem. Close it in either case. */
int shelf_open(struct shelf *shelf, const char *path, const char *socket_path, char **problem);
void shelf_close(struct shelf *shelf);
/* Loads what the request needs, and sets its recording and its "now". Returns 0, or rpc_fail(). */
int shelf_prepare(struct shelf *shelf, const struct method *method, struct request *request,
		  struct rpc_error *error);
/* The member `recording` of `status`. */
void shelf_put_status(const struct shelf *shelf, struct buffer *out);

#endif
