// SPDX-License-Identifier: MIT
/*
 * Reading hundreds of mounts at every tick would cost more than the rest of the daemon. So those
 * that were idle are read only when the host's totals have gained more than the others explain.
 */
#include "daemon/collectors/xfs/counters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/kernel/sysfs.h"
#include "proto/memory.h"

#define IDLE_AFTER_READINGS 3

struct source {
	uint32_t fsid; /* 0 until the table of filesystems has it */
	char name[32];
	bool unreadable;
	unsigned int quiet_readings;
	struct xfs_stats last;
};

struct round {
	xfs_counters_taker *take;
	struct recording *recording;
	bool readability_changed;
};

static struct source *sources;
static size_t source_count;
static uint32_t last_adopted_fsid;
static struct xfs_stats host_totals;
/* Negative where a mount, read a moment after the totals, was ahead of them. */
static int64_t unexplained[XFS_STAT_COUNT];

/* The name "." gives the host's totals. */
static bool read_stats(struct xfs_stats *stats, const char *name)
{
	char text[4096 + 1];
	int length = sysfs_text(text, sizeof(text), "/sys/fs/xfs/%s/stats/stats", name);

	return length > 0 && xfs_stats_parse(stats, text, (size_t)length);
}

static struct source *add_source(const char *name)
{
	sources = xreallocarray(sources, source_count + 1, sizeof(*sources));
	struct source *source = &sources[source_count++];

	*source = (struct source){ 0 };
	snprintf(source->name, sizeof(source->name), "%s", name);
	return source;
}

void xfs_counters_start(void)
{
	DIR *directory = sysfs_list("/sys/fs/xfs");
	struct xfs_stats stats;

	for (const char *name; (name = sysfs_next(directory));)
		if (read_stats(&stats, name))
			add_source(name)->last = stats;
	read_stats(&host_totals, ".");
}

void xfs_counters_stop(void)
{
	free(sources);
	sources = NULL;
	source_count = 0;
	last_adopted_fsid = 0;
	host_totals = (struct xfs_stats){ 0 };
	memset(unexplained, 0, sizeof(unexplained));
}

/* One that was mounted after the start counts from zero, so its first calls are not missed. */
static void adopt(const struct filesystem *fs)
{
	struct source *source = NULL;

	for (size_t i = 0; i < source_count && !source; i++)
		if (strcmp(sources[i].name, fs->kernel_name) == 0)
			source = &sources[i];
	if (!source)
		source = add_source(fs->kernel_name);
	else if (source->fsid || source->unreadable)
		source->last = (struct xfs_stats){ 0 };
	source->unreadable = false;
	source->fsid = fs->fsid;
	source->quiet_readings = 0;
	last_adopted_fsid = fs->fsid;
}

void xfs_counters_refresh(const struct filesystems *filesystems)
{
	for (size_t i = source_count; i--;) {
		const struct filesystem *fs = filesystem_by_fsid(filesystems, sources[i].fsid);

		if (sources[i].fsid && (!fs || fs->unmounted_ns))
			sources[i] = sources[--source_count];
	}
	FOR_EACH_FILESYSTEM (fs, filesystems)
		if (fs->type == FS_XFS && !fs->unmounted_ns && fs->fsid > last_adopted_fsid)
			adopt(fs);
}

static void read_source(struct source *source, struct round *round)
{
	struct xfs_stats now, increase;
	bool unreadable = !read_stats(&now, source->name);

	source->quiet_readings += source->quiet_readings < IDLE_AFTER_READINGS;
	round->readability_changed |= unreadable != source->unreadable;
	source->unreadable = unreadable;
	if (source->unreadable || memcmp(&now, &source->last, sizeof(now)) == 0)
		return;
	if (!xfs_stats_increase(&increase, &source->last, &now))
		losses_add(&round->recording->losses, collector_names[COLLECTOR_XFS],
			   "counters_cleared", 1);
	source->last = now;
	source->quiet_readings = 0;
	for (size_t i = 0; i < XFS_STAT_COUNT; i++)
		unexplained[i] -= (int64_t)increase.values[i];
	if (source->fsid)
		round->take(round->recording, source->fsid, &increase);
}

static bool is_explained(void)
{
	for (size_t i = 0; i < XFS_STAT_COUNT; i++)
		if (unexplained[i] > 0)
			return false;
	return true;
}

/* Returns false if the totals cannot be relied on this time. */
static bool read_host_totals(void)
{
	struct xfs_stats now, increase;

	if (!read_stats(&now, "."))
		return false;
	bool continuous = xfs_stats_increase(&increase, &host_totals, &now);

	host_totals = now;
	for (size_t i = 0; i < XFS_STAT_COUNT; i++)
		unexplained[i] += (int64_t)increase.values[i];
	return continuous;
}

/*
 * Keeps only what the mounts can really be ahead by. Any other difference comes from mounts that
 * came or went, and would hide an idle one's next move.
 */
static void carry_over(void)
{
	struct xfs_stats now, since = { 0 };
	bool any_ahead = false;

	for (size_t i = 0; i < XFS_STAT_COUNT; i++)
		any_ahead |= unexplained[i] < 0;
	if (any_ahead && read_stats(&now, "."))
		xfs_stats_increase(&since, &host_totals, &now);
	for (size_t i = 0; i < XFS_STAT_COUNT; i++)
		if (unexplained[i] > 0)
			unexplained[i] = 0;
		else if ((uint64_t)-unexplained[i] > since.values[i])
			unexplained[i] = -(int64_t)since.values[i];
}

bool xfs_counters_sample(xfs_counters_taker *take, struct recording *recording)
{
	struct round round = { take, .recording = recording };

	if (!source_count)
		return false;
	bool read_all = !read_host_totals();

	for (size_t i = 0; i < source_count; i++)
		if (sources[i].quiet_readings < IDLE_AFTER_READINGS)
			read_source(&sources[i], &round);
	for (size_t i = 0; i < source_count && (read_all || !is_explained()); i++)
		if (sources[i].quiet_readings == IDLE_AFTER_READINGS)
			read_source(&sources[i], &round);
	carry_over();
	return round.readability_changed;
}

bool xfs_counters_are_unreadable(const struct filesystem *fs)
{
	static size_t last_found;

	/* Coverage is asked for one filesystem after another, each many times. */
	for (size_t step = 0; step < source_count; step++) {
		size_t i = (last_found + step) % source_count;

		if (sources[i].fsid == fs->fsid) {
			last_found = i;
			return sources[i].unreadable;
		}
	}
	return false;
}
