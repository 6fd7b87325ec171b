/* SPDX-License-Identifier: MIT */
/* memory.refaults, from the memory controller's own counters. */
#ifndef IOLENS_REFAULTS_H
#define IOLENS_REFAULTS_H

#include "daemon/recording/recording.h"

/* Why they cannot be counted on this host, or NULL. */
const char *refaults_refusal(void);
void refaults_start(void);
void refaults_stop(void);
/* Without attribution, all are counted under no cgroup. */
void refaults_sample(struct store *store, bool attribution);

#endif
