/* SPDX-License-Identifier: MIT */
/* The labels that a cgroup's path gives away. Each is "" when the path does not have it. */
#ifndef IOLENS_DERIVED_H
#define IOLENS_DERIVED_H

/* Room for a value that has to be worked out. */
struct label_buffer {
	char text[1024];
};

/* A container's id is cut to this many digits, as `docker ps` and `crictl ps` do. */
#define SHORT_ID_LENGTH 12
#define HEX_DIGITS "0123456789abcdef"

const char *cgroup_unit(const char *cgroup, struct label_buffer *buffer);
const char *cgroup_pod(const char *cgroup, struct label_buffer *buffer);
const char *cgroup_container(const char *cgroup, struct label_buffer *buffer);

#endif
