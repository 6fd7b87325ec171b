/* SPDX-License-Identifier: MIT */
/* The labels `cgroup` and `app`, from what a BPF program noted. */
#ifndef IOLENS_WHO_H
#define IOLENS_WHO_H

#include "bpf/layout.h"
#include "proto/label.h"

struct app_group {
	char *name;
	char **patterns; /* process names, or cgroup paths when they start with a slash */
	size_t pattern_count;
};

/* The pointers last until the next tick, and may point into the struct. */
struct who_labels {
	const char *cgroup;
	const char *app;
	char name[LABEL_SIZE(sizeof(((struct who *)0)->comm))];
};

/* They must last until the next call. With none, it frees what it has learnt of names. */
void who_use_groups(const struct app_group *groups, size_t count);
void who_label(struct who_labels *labels, const struct who *who);

#endif
