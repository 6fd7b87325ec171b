// SPDX-License-Identifier: MIT
#include "daemon/recording/disks.h"

#include <stdlib.h>

static int compare_name(const void *name, const void *known)
{
	return strverscmp(name, ((const struct known_disk *)known)->disk.name);
}

struct known_disk *disk_by_name(const struct disks *disks, const char *name)
{
	size_t count = BUFFER_COUNT(&disks->known, struct known_disk);

	return count ? bsearch(name, disks->known.data, count, sizeof(struct known_disk),
			       compare_name)
		     : NULL;
}

struct known_disk *disks_add(struct disks *disks, const struct disk *disk, uint64_t seen_ns)
{
	struct known_disk *known = disk_by_name(disks, disk->name);

	if (!known) {
		known = BUFFER_PUSH(&disks->known, struct known_disk);
		for (;
		     (char *)known != disks->known.data && compare_name(disk->name, known - 1) < 0;
		     known--)
			*known = known[-1];
		*known = (struct known_disk){ .seen_ns = seen_ns };
	}
	known->disk = *disk;
	known->gone_ns = 0;
	return known;
}

void disks_forget_gone(struct disks *disks, uint64_t before_ns)
{
	size_t kept = 0;

	BUFFER_FOR_EACH (struct known_disk, known, &disks->known)
		if (known->gone_ns && known->gone_ns < before_ns)
			coverage_history_release(&known->coverage);
		else
			BUFFER_ITEMS(&disks->known, struct known_disk)[kept++] = *known;
	disks->known.length = kept * sizeof(struct known_disk);
}

void disks_release(struct disks *disks)
{
	BUFFER_FOR_EACH (struct known_disk, known, &disks->known)
		coverage_history_release(&known->coverage);
	buffer_release(&disks->known);
}
