/* SPDX-License-Identifier: MIT */
/* The hooks of `volume.latency`. Every bio pays for them, so they wait for the first volume. */
#ifndef IOLENS_BLOCK_VOLUMES_H
#define IOLENS_BLOCK_VOLUMES_H

#include "daemon/collectors/collector.h"

void volumes_refresh(const struct collector_context *context);
bool volumes_work(void);
void volumes_sample(struct recording *recording);
void volumes_stop(void);
/* Of one device, or with NULL of the host. */
struct coverage volumes_coverage(const struct disk *device);

#endif
