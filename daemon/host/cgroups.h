/* SPDX-License-Identifier: MIT */
/* The paths of cgroups, by the ids that the BPF programs give. */
#ifndef IOLENS_CGROUPS_H
#define IOLENS_CGROUPS_H

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

struct cgroup_name {
	uint64_t id;
	char *path;  /* the bytes, to open its files; one that was shortened leads nowhere */
	char *label; /* see proto/label.h */
	bool removed;
	uint32_t forget_at_tick;
	uint32_t seen_in_walk;
	/* who.c's: the first group of [apps] that has it, under the patterns with this number. */
	uint32_t group, patterns_number;
	struct cgroup_name *next;
};

/* Returns 0 or a negative errno. The loop must turn once more after cgroups_stop(). */
int cgroups_start(uv_loop_t *loop, const char *host_root);
void cgroups_stop(void);
void cgroups_tick(void);

/* Why cgroups have no names here, or NULL. */
const char *cgroups_unnamed(void);
/* Why one that lives for under a few seconds has none, or NULL. */
const char *cgroups_named_late(void);

/* NULL when it is not known. Valid until the next tick. */
struct cgroup_name *cgroup_by_id(uint64_t id);
void cgroups_for_each(void (*visit)(const struct cgroup_name *cgroup));
/* Where the v2 hierarchy is mounted, or NULL. */
const char *cgroups_root(void);
/* The same without --host-root, to show. */
const char *cgroups_root_on_host(void);

#endif
