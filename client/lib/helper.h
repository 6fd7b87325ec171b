/* SPDX-License-Identifier: MIT */
/* The programs that hold what needs more than libc and cJSON. */
#ifndef IOLENS_HELPER_H
#define IOLENS_HELPER_H

#include "client/lib/failure.h"

#include <sys/types.h>

#define ARCHIVE_HELPER "iolens-archive"

/* Becomes the program argv[0]. If it returns, it has said why it could not. */
void helper_exec(char *const *argv);

/* One that answers on a socket. Starts zeroed. */
struct helper {
	pid_t pid;
	int messages; /* a file that takes its standard error */
};

/* Returns this end of the socket, or -1. */
int helper_start(struct helper *helper, char *const *argv, struct failure *failure);
/* Fails with what a helper that has hung up said last. */
int helper_fail(const struct helper *helper, struct failure *failure);
/* Does not wait for one that hangs on a disk. */
void helper_stop(struct helper *helper);

#endif
