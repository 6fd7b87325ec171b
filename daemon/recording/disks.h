/* SPDX-License-Identifier: MIT */
/* The host's disks, present and past. All text here is label values. */
#ifndef IOLENS_RECORDING_DISKS_H
#define IOLENS_RECORDING_DISKS_H

#include "daemon/recording/coverage.h"

#define DISK_NAME_SIZE 32
#define DISK_MAX_VIA 6

struct disk {
	char name[DISK_NAME_SIZE];
	char devnum[24];
	uint32_t dev;         /* in the kernel's form */
	uint64_t sequence;    /* tells it from an earlier disk of the same name */
	char model[128];      /* empty when unknown */
	char serial[128];     /* empty when unknown */
	const char *untraced; /* why it has no request events, or NULL; a constant */
};

/* A disk beneath a filesystem. */
struct disk_use {
	struct disk disk;
	char via[DISK_MAX_VIA][DISK_NAME_SIZE]; /* the devices between, from the filesystem down */
	size_t via_count;
};

/* A disk's name, which is what its metrics are kept under, and the last disk that had it. */
struct known_disk {
	struct disk disk;
	uint64_t seen_ns;
	uint64_t gone_ns; /* 0 while it is there */
	bool iostats_off;
	bool iostats_checked; /* in the open tick, by its collector */
	struct {
		bool is_read;
		uint32_t ms;       /* the kernel prints 32 bits, which wrap */
		uint64_t sequence; /* of the disk that it was read from */
	} io_ticks;                /* as its collector last read them */
	struct coverage_history coverage;
};

/* Starts zeroed. Pointers into it last until it is next added to or forgotten from. */
struct disks {
	struct buffer known; /* of struct known_disk, by name: loop9 comes before loop10 */
};

struct known_disk *disk_by_name(const struct disks *disks, const char *name);
/* Says that the disk is there now. */
struct known_disk *disks_add(struct disks *disks, const struct disk *disk, uint64_t seen_ns);
void disks_forget_gone(struct disks *disks, uint64_t before_ns);
void disks_release(struct disks *disks);

static inline struct period disk_life(const struct known_disk *known)
{
	return period_from(known->seen_ns, known->gone_ns);
}

#endif
