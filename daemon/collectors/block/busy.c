// SPDX-License-Identifier: MIT
#include "daemon/collectors/block/busy.h"

#include <stdlib.h>

#include "daemon/kernel/sysfs.h"

#define IO_TICKS_FIELD 10

struct reading {
	char disk[DISK_NAME_SIZE];
	uint64_t sequence;
	uint32_t ms; /* the kernel prints 32 bits, which wrap */
};

/* In the order of the disks' table, which is by name. */
static struct buffer readings;

static bool read_io_ticks(const char *disk, uint32_t *ms)
{
	char text[512], *at = text;

	if (sysfs_text(text, sizeof(text), "/sys/block/%s/stat", disk) <= 0)
		return false;
	for (int field = 0; field < IO_TICKS_FIELD; field++)
		*ms = (uint32_t)strtoull(at, &at, 10);
	return true;
}

static int by_name(const void *name, const void *reading)
{
	return strcmp(name, ((const struct reading *)reading)->disk);
}

static struct reading *reading_of(const struct disk *disk)
{
	struct reading *found = readings.length ? bsearch(disk->name, readings.data,
							  BUFFER_COUNT(&readings, struct reading),
							  sizeof(struct reading), by_name)
						: NULL;

	return found && found->sequence == disk->sequence ? found : NULL;
}

void busy_follow(const struct disks *disks)
{
	struct buffer present = { 0 };

	BUFFER_FOR_EACH (const struct known_disk, known, &disks->known) {
		const struct reading *earlier = reading_of(&known->disk);
		struct reading first = { .sequence = known->disk.sequence };

		if (known->gone_ns || known->disk.untraced ||
		    (!earlier && !read_io_ticks(known->disk.name, &first.ms)))
			continue;
		memcpy(first.disk, known->disk.name, sizeof(first.disk));
		*BUFFER_PUSH(&present, struct reading) = earlier ? *earlier : first;
	}
	buffer_release(&readings);
	readings = present;
}

void busy_sample(struct store *store, const struct disk *disk)
{
	struct reading *last = reading_of(disk);
	uint32_t ms;

	if (!last || !read_io_ticks(disk->name, &ms))
		return;
	/* It goes back when another disk has taken the name. */
	int32_t more = (int32_t)(ms - last->ms);

	last->ms = ms;
	if (more > 0)
		store_add_counter(
			store, &(struct series_key){ &block_busy_metric, .labels = { disk->name } },
			(uint64_t)more * NS_PER_MS);
}

void busy_forget(void)
{
	buffer_release(&readings);
}
