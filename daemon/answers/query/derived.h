/* SPDX-License-Identifier: MIT */
/* The labels that a cgroup's path gives away. Each is "" when the path does not have it. */
#ifndef IOLENS_QUERY_DERIVED_H
#define IOLENS_QUERY_DERIVED_H

#include "daemon/answers/query/labels.h"

/* A container's id is cut to this many digits, as `docker ps` and `crictl ps` do. */
#define SHORT_ID_LENGTH 12
#define HEX_DIGITS "0123456789abcdef"

const char *cgroup_unit(const char *cgroup, struct label_buffer *buffer);
const char *cgroup_pod(const char *cgroup, struct label_buffer *buffer);
const char *cgroup_container(const char *cgroup, struct label_buffer *buffer);

#endif
