/* SPDX-License-Identifier: MIT */
/* The host that is watched, and where what is learnt of it goes. */
#ifndef IOLENS_HOST_H
#define IOLENS_HOST_H

#include "daemon/recording/recording.h"

struct host {
	struct recording *recording;
	const char *root; /* where its / is mounted; "" on the host itself */
};

#endif
