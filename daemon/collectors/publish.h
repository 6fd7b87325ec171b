/* SPDX-License-Identifier: MIT */
/* Asks a collector that is on how it stands, and tells the recording. */
#ifndef IOLENS_PUBLISH_H
#define IOLENS_PUBLISH_H

#include "daemon/collectors/collector.h"

/* Its coverage of the host and of the disks, which is cheap enough for every tick. */
void publish_host(struct recording *recording, enum collector_id id,
		  const struct collector *collector, uint64_t from_ns);
/* Of the filesystems too, and its status. */
void publish_all(struct recording *recording, enum collector_id id,
		 const struct collector *collector, uint64_t from_ns);

#endif
