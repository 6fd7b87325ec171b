/* SPDX-License-Identifier: MIT */
/* The host's disks, and the way down to them from a filesystem. Reads only sysfs and procfs. */
#ifndef IOLENS_DISKS_H
#define IOLENS_DISKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All text here is label values. */
struct disk {
	char name[32];
	char devnum[24];
	uint32_t dev;         /* in the kernel's form */
	uint64_t sequence;    /* tells it from an earlier disk of the same name */
	char model[128];      /* empty when unknown */
	char serial[128];     /* empty when unknown */
	const char *untraced; /* why it has no request events, or NULL */
};

#define DISK_MAX_VIA 6

struct disk_use {
	struct disk disk;
	char via[DISK_MAX_VIA][32]; /* the devices in between, from the filesystem down */
	size_t via_count;
};

struct filesystem;

/* Fills in fs->disks again, external journal and log devices included. */
void disks_trace(struct filesystem *fs);
/* Every disk with a size, by name. Valid until the next call. */
const struct disk *disks_all(size_t *count);
struct disk disk_describe(const char *name);
/* Why a disk has no request events. NULL when it has them, or is gone. */
const char *disk_untraced(const char *name);
/* Of an untraced disk: whether its I/O shows on other disks instead. */
bool disk_only_passes_io_on(const char *name);

#endif
