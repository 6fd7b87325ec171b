/* SPDX-License-Identifier: MIT */
/* The superblocks that the BPF programs have numbered. */
#ifndef IOLENS_SUPERBLOCKS_H
#define IOLENS_SUPERBLOCKS_H

#include <stddef.h>
#include <stdint.h>

#include "bpf/layout.h"

struct superblock {
	uint32_t handle;
	struct fs_record record;
};

/* Has the kernel side number every superblock of a known type, used or not. */
void superblocks_census(void);
/* Has it mark those that are gone. */
void superblocks_retire_dead(void);
/* Oldest first. One that is gone is listed for the last time. Release with free(). */
struct superblock *superblocks_read(size_t *count);

#endif
