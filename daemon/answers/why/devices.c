/* SPDX-License-Identifier: MIT */
/* What the layers around a trouble were doing: its disks, volumes, journal and run queue. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "daemon/answers/why/evidence.h"
#include "daemon/answers/why/report.h"

#define BEHIND_LEAST_REQUESTS 5
#define DEVICE_LINE_NS 10e6
#define MOST_DISKS_OF_A_WAITER 4

static void add_disk_named(struct finding *finding, const char *name)
{
	const struct known_disk *known = disk_by_name(&finding_recording(finding)->disks, name);
	struct disk_use *use = BUFFER_PUSH(&finding->disks, struct disk_use);

	memset(use, 0, sizeof(*use));
	if (known)
		use->disk = known->disk;
	snprintf(use->disk.name, sizeof(use->disk.name), "%s", name);
}

/* Without a filesystem, as with a raw device or swap, the waiter's own requests lead to them. */
static void add_disks_of_waiter(struct finding *finding)
{
	const struct breakdown *used =
		evidence(finding, (struct question){ .metric = &block_requests_metric,
						     of_someone,
						     DURING,
						     { "disk" },
						     .who = finding->waiters[0].who });

	for (size_t i = 0; i < used->count && i < MOST_DISKS_OF_A_WAITER; i++)
		if (2 * used->rows[i].now.sum > used->rows[0].now.sum)
			add_disk_named(finding, used->rows[i].labels[0]);
	if (finding->disks.length || finding->episode.symptom != SYMPTOM_STUCK ||
	    finding->cause != CAUSE_DISK)
		return;

	const struct breakdown *ages = &finding->report->seen[SOURCE_HUNG_DISK];

	for (size_t i = 0; i < ages->count; i++)
		if (ages->rows[i].now.max >= HUNG_NS)
			add_disk_named(finding, ages->rows[i].labels[0]);
}

static void find_disks(struct finding *finding)
{
	const struct filesystem *fs = finding_filesystem(finding);

	finding->disks.length = 0;
	if (*finding->activity.disk)
		add_disk_named(finding, finding->activity.disk);
	else if (fs)
		buffer_append(&finding->disks, fs->disks, fs->disk_count * sizeof(*fs->disks));
	else if (finding->waiter_count && finding->cause != CAUSE_OTHER)
		add_disks_of_waiter(finding);
}

/* Whether the finding's own calls make requests of this kind. */
static bool is_waited_for(const struct finding *finding, const char *request)
{
	enum fs_op op = finding->activity.op;
	bool is_read = !strcmp(request, "read");

	if (finding->activity.source == SOURCE_DISK)
		return !strcmp(request, finding->activity.act);
	if (finding->cause == CAUSE_JOURNAL || finding->cause == CAUSE_DIRTY || op == OP_FSYNC ||
	    op == OP_SYNC || finding->episode.io == IO_SYNC)
		return !strcmp(request, "write") || !strcmp(request, "flush");
	if (finding->cause != CAUSE_LOCK && (op == OP_READ || op == OP_FAULT))
		return is_read;
	return is_read || !strcmp(request, "write") || !strcmp(request, "flush");
}

static struct device device_of(const struct breakdown_row *row, const struct breakdown *queues,
			       const struct breakdown *sizes)
{
	const struct breakdown_row *queue = breakdown_match(queues, row);
	const struct breakdown_row *size = breakdown_match(sizes, row);

	return (struct device){
		.name = row->labels[0],
		.op = row->labels[1],
		.mean_ns = (double)(row->now.mean + (queue ? queue->now.mean : 0)),
		.mean_before_ns = (double)(row->before.mean + (queue ? queue->before.mean : 0)),
		.line_ns = line_for(DEVICE_LINE_NS, size ? (double)size->now.sum : 0,
				    (double)row->now.count),
	};
}

/* The device and operation with the most time beyond what it took before. */
static struct device slowest_of(const struct finding *finding, const struct breakdown *times,
				const struct breakdown *queues, const struct breakdown *sizes)
{
	struct device slowest = { 0 };
	double most_ns = -INFINITY;

	FOR_EACH_BREAKDOWN_ROW (row, times) {
		if (!row->now.count || !is_waited_for(finding, row->labels[1]))
			continue;

		struct device device = device_of(row, queues, sizes);
		double added_ns = (device.mean_ns - device.mean_before_ns) * (double)row->now.count;

		if (added_ns > most_ns) {
			most_ns = added_ns;
			slowest = device;
		}
	}
	FOR_EACH_BREAKDOWN_ROW (row, times) {
		if (!slowest.name || strcmp(row->labels[0], slowest.name) != 0)
			continue;

		uint64_t queued_ns = breakdown_figures(queues, slowest.name, row->labels[1]).sum;

		slowest.count += (double)row->now.count;
		slowest.depth +=
			(double)(row->now.sum + queued_ns) / SECOND / finding_seconds(finding);
		if (!strcmp(row->labels[1], "read") || !strcmp(row->labels[1], "write"))
			slowest.bytes +=
				(double)breakdown_figures(sizes, slowest.name, row->labels[1]).sum;
	}
	return slowest;
}

static const struct breakdown *ask_disks(struct finding *finding, const struct metric *metric,
					 enum when when)
{
	return evidence(finding, (struct question){
					 .metric = metric, of_its_disks, when, { "disk", "op" } });
}

/* A disk that still completes requests of about that age has a long queue, and is not hung. */
static bool is_only_behind(const struct finding *finding, const struct breakdown_row *age)
{
	const struct device *disk = &finding->disk;

	return finding->episode.ongoing && same_text(disk->name, age->labels[0]) &&
	       disk->count >= BEHIND_LEAST_REQUESTS && 4 * disk->mean_ns >= (double)age->now.max;
}

static void look_at_disks(struct finding *finding)
{
	finding->disk_times = ask_disks(finding, &block_latency_metric, COMPARED);
	finding->disk_queues = ask_disks(finding, &block_queue_metric, COMPARED);
	finding->disk_sizes = ask_disks(finding, &block_size_metric, DURING);
	finding->disk_errors = ask_disks(finding, &block_errors_metric, DURING);
	finding->disk_ages = evidence(finding, (struct question){ .metric = &block_stuck_age_metric,
								  of_its_disks,
								  DURING,
								  { "disk" } });
	finding->disk =
		slowest_of(finding, finding->disk_times, finding->disk_queues, finding->disk_sizes);
	for (size_t i = 0; i < finding->disk_ages->count; i++) {
		const struct breakdown_row *row = &finding->disk_ages->rows[i];

		if ((double)row->now.max >= STALL_NS && row->now.max > finding->hung_ns) {
			finding->hung_ns = row->now.max;
			finding->hung_disk = is_only_behind(finding, row) ? NULL : row->labels[0];
		}
	}
}

static void look_at_volumes(struct finding *finding)
{
	bool has_volume = false;

	BUFFER_FOR_EACH (const struct disk_use, use, &finding->disks)
		for (size_t i = 0; i < use->via_count; i++)
			has_volume |= is_volume_name(use->via[i]);
	if (!has_volume)
		return;
	finding->volume_times =
		evidence(finding, (struct question){ .metric = &volume_latency_metric,
						     of_its_volumes,
						     COMPARED,
						     { "volume", "op" } });
	finding->volume = slowest_of(finding, finding->volume_times, &no_evidence, &no_evidence);
}

void devices_find(struct finding *finding)
{
	const struct filesystem *fs = finding_filesystem(finding);
	bool has_waiters = !source_is_by_disk(finding->activity.source);

	find_disks(finding);
	if (finding->disks.length) {
		look_at_disks(finding);
		look_at_volumes(finding);
	}
	if (fs && has_waiters && fs->type == FS_EXT4)
		finding->journal =
			evidence(finding, (struct question){ .metric = &ext4_commit_metric,
							     of_its_filesystem,
							     COMPARED,
							     { "phase" } });
	if (fs && has_waiters && fs->type == FS_XFS)
		finding->journal =
			evidence(finding, (struct question){ .metric = &xfs_log_wait_metric,
							     of_its_filesystem,
							     COMPARED,
							     { "kind" } });
	if (has_waiters)
		finding->run_queue =
			evidence(finding, (struct question){ .metric = &runq_latency_metric,
							     of_its_waiters_cgroups,
							     COMPARED });
}
