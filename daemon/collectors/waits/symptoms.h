/* SPDX-License-Identifier: MIT */
/* What in the open tick makes a setting worth reading, and who shows it most. */
#ifndef IOLENS_SYMPTOMS_H
#define IOLENS_SYMPTOMS_H

#include "daemon/recording/recording.h"

#define SYMPTOM_MOST_NAMES 8

enum symptom {
	SYMPTOM_IO_HELD, /* time in `throttle`, or asynchronous requests that took real time */
	SYMPTOM_DIRTY,
	SYMPTOM_CPU_QUOTA,
	SYMPTOM_MEMORY_MAX,
	SYMPTOM_MEMORY_HIGH,
	SYMPTOM_RAID,
	SYMPTOM_SWAP,
	SYMPTOM_STUCK,
	SYMPTOM_COUNT,
};

/* The worst first. The names are label values, and last until the next commit. */
struct leaders {
	size_t count;
	const char *names[SYMPTOM_MOST_NAMES];
};

/* Cgroups. Without attribution the one name is empty. */
struct leaders symptom_sufferers(const struct recording *recording, enum symptom symptom);
/* Those with the most requests. */
struct leaders busiest_cgroups(const struct recording *recording);
struct leaders busiest_disks(const struct recording *recording);

#endif
