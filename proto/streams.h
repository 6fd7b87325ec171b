/* SPDX-License-Identifier: MIT */
/* The standard streams, at a program's start. */
#ifndef IOLENS_STREAMS_H
#define IOLENS_STREAMS_H

/*
 * Keeps the number of a closed stream from going to a socket or a file, where stray output would
 * end up. Using the stream still fails with EBADF.
 */
void streams_reserve(void);

#endif
