/* SPDX-License-Identifier: MIT */
/* The method by which a recorder says how its archive stands, for `status` to pass on. */
#ifndef IOLENS_RECORDER_STATE_H
#define IOLENS_RECORDER_STATE_H

#include "daemon/answers/method.h"
#include "daemon/recording/recorders.h"

extern const struct method recorder_state_method;

/* Before the first request. */
void recorder_state_keep_in(struct recorders *table);
/* The user that the package's recorder runs as; 0 when there is none. It may read a disk. */
uid_t recorder_uid(void);

#endif
