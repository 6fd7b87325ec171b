/* SPDX-License-Identifier: MIT */
/* The listening socket: the one that systemd passed, or one made here. */
#ifndef IOLENS_LISTENER_H
#define IOLENS_LISTENER_H

/* Returns the socket, or logs the cause and the remedy and returns -1. */
int listener_open(const char *path);
/* Where it listens, for messages. */
const char *listener_name(void);
/* Removes the file, if it was made here and is still the same. Safe in a signal handler. */
void listener_unlink(void);

#endif
