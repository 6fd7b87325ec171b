/* SPDX-License-Identifier: MIT */
/* Why there is no answer. */
#ifndef IOLENS_FAILURE_H
#define IOLENS_FAILURE_H

#include "proto/errors.h"

/* The client's own codes. The daemon's, enum rpc_code, are negative. */
enum {
	FAILURE_NO_DAEMON = 1, /* not running, or it went away */
	FAILURE_NO_ACCESS,
	FAILURE_TIMEOUT,
	FAILURE_BAD_REPLY,
	FAILURE_BAD_PATH,
	FAILURE_USAGE,
	FAILURE_NO_RECORDING, /* the files cannot be read */
};

/* Starts zeroed. The message names the cause and the remedy, and may hold any bytes. */
struct failure {
	int code;
	char *message;
};

/* Replaces the failure and returns -1. */
int failure_set(struct failure *failure, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void failure_clear(struct failure *failure);

#endif
