/* SPDX-License-Identifier: MIT */
/* Tells the log what history gives up for want of memory. */
#ifndef IOLENS_SACRIFICES_H
#define IOLENS_SACRIFICES_H

#include "daemon/recording/store/store.h"

/* Each kind is told the first time, and then at most once a day. */
void sacrifices_log(struct store *store, uint64_t now_ns);

#endif
