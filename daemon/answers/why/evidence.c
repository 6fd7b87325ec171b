/* SPDX-License-Identifier: MIT */
/* The queries behind a finding: who waited, and what the layers around them were doing. */
#include <string.h>

#include "daemon/answers/why/report.h"
#include "proto/memory.h"

/* Buffered writes load the disk when they are written back, by default within this time. */
#define WRITEBACK_LAG_NS (30 * (int64_t)NS_PER_SECOND)

static const char *const by_nothing[] = { NULL };
static const char *const by_io[] = { "io", NULL };
static const char *const by_cause[] = { "cause", NULL };
static const char *const by_cgroup[] = { "cgroup", NULL };
static const char *const by_who[] = { "cgroup", "app", NULL };
static const char *const by_who_and_cause[] = { "cgroup", "app", "cause", NULL };
static const char *const by_who_and_filesystem[] = { "cgroup", "app", "fsid", NULL };
static const char *const by_disk[] = { "disk", "op", NULL };
static const char *const by_phase[] = { "phase", NULL };
static const char *const by_kind[] = { "kind", NULL };

static struct query *of_everyone(const struct metric *metric, struct span span, const void *subject)
{
	return query_new(((const struct finding *)subject)->report->view.recording, metric, span);
}

static struct query *of_its_calls(const struct metric *metric, struct span span,
				  const void *subject)
{
	const struct finding *finding = subject;
	struct query *query = report_query(finding->report, metric, span);

	report_narrow(query, finding->op);
	query_where_fsid(query, finding->fsid);
	return query;
}

static struct query *of_its_filesystem(const struct metric *metric, struct span span,
				       const void *subject)
{
	struct query *query = of_everyone(metric, span, subject);

	query_where_fsid(query, ((const struct finding *)subject)->fsid);
	return query;
}

static struct query *of_its_disks(const struct metric *metric, struct span span,
				  const void *subject)
{
	const struct finding *finding = subject;
	const struct filesystem *fs = report_filesystem(finding->report, finding->fsid);
	struct query *query = of_everyone(metric, span, subject);

	for (size_t i = 0; fs && i < fs->disk_count; i++)
		query_where(query, "disk", fs->disks[i].disk.name);
	/* It has left the table since: without a condition, every disk would answer. */
	if (!fs || !fs->disk_count)
		query_where(query, "disk", "");
	return query;
}

static struct query *of_its_waiters(const struct metric *metric, struct span span,
				    const void *subject)
{
	const struct finding *finding = subject;
	struct query *query = of_everyone(metric, span, subject);

	for (size_t i = 0; i < finding->waiter_count; i++)
		query_where(query, "cgroup", finding->waiters[i].cgroup);
	return query;
}

static bool share_a_disk(const struct filesystem *a, const struct filesystem *b)
{
	for (size_t i = 0; i < a->disk_count; i++)
		for (size_t j = 0; j < b->disk_count; j++)
			if (!strcmp(a->disks[i].disk.name, b->disks[j].disk.name))
				return true;
	return false;
}

static struct query *of_its_disks_filesystems(const struct metric *metric, struct span span,
					      const struct finding *finding)
{
	const struct filesystem *own = report_filesystem(finding->report, finding->fsid);
	struct query *query = of_its_filesystem(metric, span, finding);

	FOR_EACH_FILESYSTEM (fs, &finding->report->view.recording->filesystems)
		if (own && fs != own && share_a_disk(own, fs))
			query_where_fsid(query, fs->fsid);
	return query;
}

static struct query *of_direct_load(const struct metric *metric, struct span span,
				    const void *subject)
{
	static const enum fs_io kinds[] = { IO_UNCACHED, IO_DIRECT, IO_SYNC, IO_NONE };
	static const enum fs_op ops[] = { OP_READ, OP_WRITE, OP_FSYNC, OP_UNLINK, OP_RENAME };
	struct query *query = of_its_disks_filesystems(metric, span, subject);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		query_where(query, "io", fs_io_names[kinds[i]]);
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		query_where(query, "op", fs_op_names[ops[i]]);
	return query;
}

static struct query *of_data_load(const struct metric *metric, struct span span,
				  const void *subject)
{
	struct query *query = of_direct_load(metric, span, subject);

	query_where(query, "io", fs_io_names[IO_BUFFERED]);
	return query;
}

static struct query *of_buffered_writes(const struct metric *metric, struct span span,
					const void *subject)
{
	struct query *query = of_its_disks_filesystems(metric, span, subject);

	query_where(query, "io", fs_io_names[IO_BUFFERED]);
	return query;
}

static struct query *of_unbuffered_writes(const struct metric *metric, struct span span,
					  const void *subject)
{
	struct query *query = of_its_disks_filesystems(metric, span, subject);

	query_where(query, "op", fs_op_names[OP_WRITE]);
	query_where(query, "io", fs_io_names[IO_DIRECT]);
	query_where(query, "io", fs_io_names[IO_SYNC]);
	return query;
}

enum sides {
	NOW,
	NOW_AND_BEFORE,
	EARLIER, /* the time in which the finding's writeback can have been caused */
};

static void ask(struct finding *finding, struct breakdown *breakdown, const struct metric *metric,
		query_maker *make, const char *const *by, enum sides sides)
{
	int64_t start_ns = finding->span.start_ns;
	struct span earlier = span_between(start_ns - WRITEBACK_LAG_NS, start_ns);

	*BUFFER_PUSH(&finding->asked, struct breakdown *) = breakdown;
	breakdown_compare(
		&finding->report->batch, breakdown,
		&(struct comparison){
			.metric = metric,
			.by = by,
			.make = make,
			.subject = finding,
			.now = sides == EARLIER ? earlier : finding->span,
			.before = sides == NOW_AND_BEFORE ? finding->before : (struct span){ 0 },
		});
}

void waiters_ask(struct finding *finding)
{
	if (!finding->fsid || finding->op == OP_COUNT)
		return;
	const struct metric *latency = latency_metric_of(finding->op);
	const struct metric *time = time_metric_of(finding->op);

	ask(finding, &finding->calls, latency, of_its_calls, by_nothing, NOW_AND_BEFORE);
	ask(finding, &finding->calls_by_io, latency, of_its_calls, by_io, NOW_AND_BEFORE);
	ask(finding, &finding->causes, time, of_its_calls, by_cause, NOW);
	ask(finding, &finding->waiter_times, time, of_its_calls, by_who_and_cause, NOW);
	ask(finding, &finding->waiter_calls, latency, of_its_calls, by_who, NOW);
}

static void ask_disks_and_journal(struct finding *finding, const struct filesystem *fs)
{
	if (fs->disk_count) {
		ask(finding, &finding->disks, &block_latency_metric, of_its_disks, by_disk,
		    NOW_AND_BEFORE);
		ask(finding, &finding->disk_queues, &block_queue_metric, of_its_disks, by_disk,
		    NOW);
		ask(finding, &finding->disk_sizes, &block_size_metric, of_its_disks, by_disk, NOW);
		ask(finding, &finding->disk_errors, &block_errors_metric, of_its_disks, by_disk,
		    NOW);
	}
	if (fs->type == FS_EXT4)
		ask(finding, &finding->journal, &ext4_commit_metric, of_its_filesystem, by_phase,
		    NOW_AND_BEFORE);
	if (fs->type == FS_XFS)
		ask(finding, &finding->journal, &xfs_log_wait_metric, of_its_filesystem, by_kind,
		    NOW_AND_BEFORE);
}

void surroundings_ask(struct finding *finding)
{
	const struct filesystem *fs = report_filesystem(finding->report, finding->fsid);

	if (!fs)
		return;
	ask_disks_and_journal(finding, fs);
	ask(finding, &finding->run_queue, &runq_latency_metric, of_its_waiters, by_nothing,
	    NOW_AND_BEFORE);
	if (finding->waiter_count) {
		ask(finding, &finding->cgroup_waits, &runq_latency_metric, of_its_waiters,
		    by_cgroup, NOW);
		ask(finding, &finding->throttled, &cpu_throttled_metric, of_everyone, by_cgroup,
		    NOW);
	}
	if (finding->cause == CAUSE_RUNQ) {
		ask(finding, &finding->cpu_users, &cpu_usage_metric, of_everyone, by_who, NOW);
		ask(finding, &finding->cpu_waits, &runq_latency_metric, of_everyone, by_who, NOW);
	} else if (finding->cause != CAUSE_CPU) {
		ask(finding, &finding->load_bytes, &fs_bytes_metric, of_data_load,
		    by_who_and_filesystem, NOW);
		ask(finding, &finding->earlier_writes, &fs_bytes_metric, of_buffered_writes,
		    by_who_and_filesystem, EARLIER);
		if (fs->disk_count)
			ask(finding, &finding->earlier_disk_sizes, &block_size_metric, of_its_disks,
			    by_disk, EARLIER);
		ask(finding, &finding->earlier_unbuffered_writes, &fs_bytes_metric,
		    of_unbuffered_writes, by_nothing, EARLIER);
		ask(finding, &finding->unbuffered_writes, &fs_bytes_metric, of_unbuffered_writes,
		    by_nothing, NOW);
		ask(finding, &finding->load_calls, &fs_latency_metric, of_direct_load,
		    by_who_and_filesystem, NOW);
	}
}
