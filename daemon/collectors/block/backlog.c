// SPDX-License-Identifier: MIT
#include "daemon/collectors/block/backlog.h"

#include <stdlib.h>

#include "daemon/kernel/sysfs.h"
#include "proto/clock.h"

struct backlog {
	char disk[DISK_NAME_SIZE];
	bool has_moved;
};

static struct buffer backlogs;
static uint64_t found_ns;
static bool sampled;

static uint64_t kernel_count(const char *disk)
{
	char text[64], *writes;

	if (sysfs_text(text, sizeof(text), "/sys/block/%s/inflight", disk) <= 0)
		return 0;
	uint64_t reads = strtoull(text, &writes, 10);

	return reads + strtoull(writes, NULL, 10);
}

void backlog_find(const struct disks *disks)
{
	found_ns = monotonic_ns();
	BUFFER_FOR_EACH (const struct known_disk, known, &disks->known) {
		struct backlog found = { 0 };

		if (known->gone_ns || known->disk.untraced || !kernel_count(known->disk.name))
			continue;
		memcpy(found.disk, known->disk.name, sizeof(found.disk));
		*BUFFER_PUSH(&backlogs, struct backlog) = found;
	}
}

static struct backlog *backlog_of(const char *disk)
{
	BUFFER_FOR_EACH (struct backlog, backlog, &backlogs)
		if (strcmp(backlog->disk, disk) == 0)
			return backlog;
	return NULL;
}

static void set_gauges(struct store *store, const char *disk, uint64_t count, uint64_t age_ns)
{
	struct series_key key = { &block_inflight_metric, .labels = { disk } };

	store_set_gauge(store, &key, count);
	key.metric = &block_stuck_age_metric;
	store_set_gauge(store, &key, age_ns);
}

void backlog_sample(struct recording *recording, uint64_t now_ns)
{
	/* Completions are heard of after the sample, so the first one cannot tell a busy disk. */
	bool is_first = !sampled;
	size_t kept = 0;

	sampled = true;
	BUFFER_FOR_EACH (const struct backlog, backlog, &backlogs) {
		uint64_t count = backlog->has_moved ? 0 : kernel_count(backlog->disk);

		if (!count)
			continue;
		set_gauges(recording->store, backlog->disk, count,
			   is_first ? 0 : now_ns - found_ns);
		BUFFER_ITEMS(&backlogs, struct backlog)[kept++] = *backlog;
	}
	backlogs.length = kept * sizeof(struct backlog);
}

bool backlog_has(const char *disk)
{
	return backlog_of(disk);
}

void backlog_has_moved(const char *disk)
{
	struct backlog *backlog = backlog_of(disk);

	if (backlog)
		backlog->has_moved = true;
}

void backlog_forget(void)
{
	buffer_release(&backlogs);
	sampled = false;
}
