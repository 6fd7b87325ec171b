/* SPDX-License-Identifier: MIT */
/* The labels `cgroup` and `app`, from what a BPF program noted. */
#ifndef IOLENS_WHO_H
#define IOLENS_WHO_H

#include "bpf/layout.h"
#include "daemon/config/config.h"
#include "proto/label.h"

/* The pointers last until the next tick, and may point into the struct. */
struct who_labels {
	const char *cgroup;
	const char *app;
	char name[LABEL_SIZE(sizeof(((struct who *)0)->comm))];
};

/* The config gives the [apps] groups, and must last until the next call. */
void who_use_config(const struct config *config);
void who_label(struct who_labels *labels, const struct who *who);

#endif
