/* SPDX-License-Identifier: MIT */
/* The command line of `iolens record`. */
#ifndef IOLENS_RECORD_OPTIONS_H
#define IOLENS_RECORD_OPTIONS_H

#include "proto/retention.h"

struct record_options {
	const char *folder;
	const char *socket;
	struct retention retention;
	uint64_t sync_ns;
	bool private;
};

#define OPTIONS_GO_ON (-1)

/* Returns OPTIONS_GO_ON, or an exit code once it has printed the help or what is wrong. */
int record_options_parse(struct record_options *options, int argc, char **argv);

#endif
