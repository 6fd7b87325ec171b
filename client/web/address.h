/* SPDX-License-Identifier: MIT */
/* The address that iolens-web listens on, and the names by which it may be asked. */
#ifndef IOLENS_ADDRESS_H
#define IOLENS_ADDRESS_H

#include "client/lib/failure.h"

#include <stdbool.h>

#define DEFAULT_ADDRESS "127.0.0.1"
#define DEFAULT_PORT "10105"

struct listener {
	int fd;
	char url[128];
	bool loopback;
};

/* text is ADDRESS:PORT, [ADDRESS]:PORT, or one of the two parts. Port 0 takes a free one. */
int listener_open(struct listener *listener, const char *text, struct failure *failure);

/*
 * A page from elsewhere can point its own name at this address, and then read what is served. So
 * a Host header must hold an address, localhost, this host's name, or one of the list.
 */
bool host_is_allowed(const char *header, const char *allowed_list);

#endif
