/* SPDX-License-Identifier: MIT */
/* Deleting an archive's oldest files, by age, size and free space. */
#ifndef IOLENS_RECORD_ROOM_H
#define IOLENS_RECORD_ROOM_H

#include "daemon/archive/record/folder.h"

/*
 * Makes room for `more` bytes. `recorded` is the number that a file begun now would have.
 * Returns NULL, or why they must not be written: free() that.
 */
char *room_make(struct folder *folder, const struct retention *retention, uint64_t recorded,
		uint64_t more);

#endif
