/* SPDX-License-Identifier: MIT */
/* The tables of methods and topics. */
#ifndef IOLENS_METHODS_H
#define IOLENS_METHODS_H

#include "daemon/answers/method.h"

#define ALL_TOPICS (~0U)

/* NULL and the error for an unknown name. */
const struct method *method_by_name(const char *name, struct rpc_error *error);
const struct topic *topic_by_name(const char *name, struct rpc_error *error);
/* Its bit in a set of topics. */
unsigned topic_bit(const struct topic *topic);

/* Lets the topic `mounts` hear of each change. */
void mounts_topic_listen(void);

#endif
