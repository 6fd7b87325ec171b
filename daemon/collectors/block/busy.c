// SPDX-License-Identifier: MIT
#include "daemon/collectors/block/busy.h"

#include <stdlib.h>

#include "daemon/kernel/sysfs.h"

#define IO_TICKS_FIELD 10

static bool read_io_ticks(const char *disk, uint32_t *ms)
{
	char text[512], *at = text;

	if (sysfs_text(text, sizeof(text), "/sys/block/%s/stat", disk) <= 0)
		return false;
	for (int field = 0; field < IO_TICKS_FIELD; field++)
		*ms = (uint32_t)strtoull(at, &at, 10);
	return true;
}

void busy_start(struct disks *disks)
{
	BUFFER_FOR_EACH (struct known_disk, known, &disks->known)
		known->io_ticks.is_read = false;
	busy_follow(disks);
}

static bool is_followed(const struct known_disk *known)
{
	return known->io_ticks.is_read && known->io_ticks.sequence == known->disk.sequence;
}

void busy_follow(struct disks *disks)
{
	BUFFER_FOR_EACH (struct known_disk, known, &disks->known) {
		known->io_ticks.is_read = !known->gone_ns && !known->disk.untraced &&
					  (is_followed(known) ||
					   read_io_ticks(known->disk.name, &known->io_ticks.ms));
		known->io_ticks.sequence = known->disk.sequence;
	}
}

void busy_sample(struct store *store, struct known_disk *known)
{
	const char *name = known->disk.name;
	uint32_t ms;

	if (!is_followed(known) || !read_io_ticks(name, &ms))
		return;
	/* It goes back when another disk has taken the name. */
	int32_t more = (int32_t)(ms - known->io_ticks.ms);

	known->io_ticks.ms = ms;
	if (more > 0)
		store_add_counter(store,
				  &(struct series_key){ &block_busy_metric, .labels = { name } },
				  (uint64_t)more * NS_PER_MS);
}
