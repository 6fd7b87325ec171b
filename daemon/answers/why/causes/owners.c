/* SPDX-License-Identifier: MIT */
/* Adds up the load on a resource by whose it is. */
#include <math.h>
#include <string.h>

#include "daemon/answers/why/causes/loads.h"
#include "daemon/answers/why/evidence.h"
#include "daemon/answers/why/report.h"
#include "proto/memory.h"

#define LEAST_SECONDS_BEFORE 2
#define SOLE_WRITER_SHARE 0.8
#define ACCOUNTS_FOR_SHARE 0.5

static struct query *of_file_load(const struct finding *finding, const struct question *question,
				  struct span span)
{
	static const enum fs_io kinds[] = { IO_UNCACHED, IO_DIRECT, IO_SYNC, IO_NONE };
	static const enum fs_op ops[] = { OP_READ, OP_WRITE, OP_FSYNC, OP_UNLINK, OP_RENAME };
	struct query *query = of_filesystems_on_its_disks(finding, question, span);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		query_where(query, "io", fs_io_names[kinds[i]]);
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		query_where(query, "op", fs_op_names[ops[i]]);
	if (question->metric == &fs_bytes_metric)
		query_where(query, "io", fs_io_names[IO_BUFFERED]);
	return query;
}

static struct query *of_journal_load(const struct finding *finding, const struct question *question,
				     struct span span)
{
	static const enum fs_op ops[] = { OP_FSYNC, OP_UNLINK, OP_RENAME };
	struct query *query = of_its_filesystem(finding, question, span);

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		query_where(query, "op", fs_op_names[ops[i]]);
	return query;
}

static struct query *of_buffered_writes(const struct finding *finding,
					const struct question *question, struct span span)
{
	struct query *query = of_filesystems_on_its_disks(finding, question, span);

	query_where(query, "io", fs_io_names[IO_BUFFERED]);
	return query;
}

static const struct breakdown *by_owner_and_filesystem(struct finding *finding,
						       const struct metric *metric, scope *of,
						       enum when when)
{
	if (!of || !finding_filesystem(finding))
		return &no_evidence;
	return evidence(
		finding,
		(struct question){ .metric = metric, of, when, { "cgroup", "app", "fsid", "op" } });
}

static struct who owner_of(const struct breakdown_row *row)
{
	struct who who = { row->labels[0], row->labels[1] };

	return who_is_known(who) ? who : (struct who){ 0 };
}

static void place_load(const struct finding *finding, struct load *load, uint32_t fsid)
{
	load->fsid = fsid;
	load->resource =
		fsid && fsid == finding->activity.fsid ? RESOURCE_FILESYSTEM : RESOURCE_DISK;
}

static double rate_before(const struct breakdown *before, const struct breakdown_row *row,
			  bool of_count)
{
	const struct breakdown_row *same = breakdown_match(before, row);

	if (!same || before->seconds <= 0)
		return 0;
	return (double)(of_count ? same->now.count : same->now.sum) / before->seconds;
}

/* A filesystem or a disk that was not there has had no load, if the collector was on to see so. */
static bool tells_the_past(const struct finding *finding, const struct breakdown *before)
{
	int64_t end_ns = finding->episode.better_to_ns;
	struct period period = { end_ns - (int64_t)(before->seconds * SECOND), end_ns };

	if (before->covered >= LEAST_SECONDS_BEFORE)
		return true;
	return before->seconds >= LEAST_SECONDS_BEFORE &&
	       coverage_of_collector(finding_recording(finding), before->metric->collector, period)
			       .level == MEASURED;
}

struct loads loads_of_files(struct finding *finding, enum file_load kind)
{
	static const struct {
		scope *calls, *bytes;
	} scopes[] = {
		[LOAD_ON_STORAGE] = { of_file_load, of_file_load },
		[LOAD_ON_JOURNAL] = { of_journal_load, NULL },
		[LOAD_OF_DIRTY_PAGES] = { NULL, of_buffered_writes },
	};
	struct loads loads = { .seconds = finding_seconds(finding) };

	for (int of_count = 0; of_count < 2 && finding->activity.fsid; of_count++) {
		const struct metric *metric = of_count ? &fs_latency_metric : &fs_bytes_metric;
		scope *of = of_count ? scopes[kind].calls : scopes[kind].bytes;
		const struct breakdown *now = by_owner_and_filesystem(finding, metric, of, DURING);
		const struct breakdown *before =
			by_owner_and_filesystem(finding, metric, of, JUST_BEFORE);

		loads.past_is_known |= tells_the_past(finding, before);
		FOR_EACH_BREAKDOWN_ROW (row, now) {
			struct tally_of_load tally = {
				.load.who = owner_of(row),
				.count = of_count ? (double)row->now.count : 0,
				.bytes = of_count ? 0 : (double)row->now.sum,
				.work_before = rate_before(before, row, of_count) /
					       (of_count ? 1 : BYTES_OF_A_REQUEST),
			};

			place_load(finding, &tally.load, fsid_of_label(row->labels[2]));
			loads_add(&loads, tally);
		}
	}
	return loads;
}

/* The app whose calls moved nearly all such data in the load's cgroup, and enough of it. */
static const struct breakdown_row *
sole_mover(const struct breakdown *moved, const struct breakdown_row *requests, double least_bytes)
{
	const struct breakdown_row *largest = NULL;
	const char *cgroup = requests->labels[0];
	double total = 0;

	FOR_EACH_BREAKDOWN_ROW (row, moved) {
		if (strcmp(row->labels[3], requests->labels[3]) != 0 ||
		    (*cgroup == '/' && !cgroup_is_within(row->labels[0], cgroup)))
			continue;
		total += (double)row->now.sum;
		largest = largest ? largest : row;
	}
	if (!largest || (double)largest->now.sum < fmax(least_bytes, SOLE_WRITER_SHARE * total))
		return NULL;
	return largest;
}

/* The kernel does not note the app of write-back, or of what a limit or a copy has passed on. */
static const struct breakdown_row *find_mover(struct finding *finding,
					      const struct breakdown_row *requests, double bytes)
{
	bool is_writeback = !strcmp(requests->labels[2], "writeback");
	bool is_task = !strcmp(requests->labels[2], "task") && *requests->labels[0] == '/';
	scope *of = is_writeback ? of_buffered_writes : of_file_load;

	if ((!is_writeback && !is_task) || bytes <= 0)
		return NULL;

	const struct breakdown_row *mover =
		sole_mover(by_owner_and_filesystem(finding, &fs_bytes_metric, of, DURING), requests,
			   ACCOUNTS_FOR_SHARE * bytes);

	if (mover || !is_writeback)
		return mover;

	/* The kernel's charge already ties it to that cgroup. */
	if (*requests->labels[0] == '/')
		return sole_mover(
			by_owner_and_filesystem(finding, &fs_bytes_metric, of, LAG_AND_DURING),
			requests, ACCOUNTS_FOR_SHARE * bytes);

	/* What it wrote earlier counts as far as the disks had not yet taken it. */
	const struct breakdown *taken = evidence(
		finding,
		(struct question){
			.metric = &block_size_metric, of_its_disks, LAG_BEFORE, { "op" } });

	return sole_mover(
		by_owner_and_filesystem(finding, &fs_bytes_metric, of, LAG_AND_DURING), requests,
		ACCOUNTS_FOR_SHARE * bytes + (double)breakdown_figures(taken, "write", NULL).sum);
}

static struct load load_of_requests(struct finding *finding, const struct breakdown_row *row,
				    double bytes)
{
	struct load load = { .who = owner_of(row), .origin = row->labels[2], .op = row->labels[3] };
	const struct breakdown_row *mover = NULL;

	if (!strcmp(row->labels[1], LABEL_UNKNOWN))
		mover = find_mover(finding, row, bytes);
	else if (load.who.app)
		mover = breakdown_find(
			by_owner_and_filesystem(finding, &fs_bytes_metric, of_file_load, DURING),
			load.who.cgroup, load.who.app);
	/* Swap is charged to whoever lost the pages, which says nothing of who took their place. */
	if (!strcmp(load.origin, "swap") && !strcmp(row->labels[1], LABEL_UNKNOWN))
		load.who = (struct who){ 0 };
	if (mover && owner_of(mover).app)
		load.who = owner_of(mover);
	place_load(finding, &load, mover ? fsid_of_label(mover->labels[2]) : 0);
	return load;
}

static const struct breakdown *by_owner(struct finding *finding, const struct metric *metric,
					const char *disk, enum when when)
{
	return evidence(finding, (struct question){ .metric = metric,
						    of_its_disks,
						    when,
						    { "cgroup", "app", "origin", "op" },
						    disk });
}

struct loads loads_of_disk(struct finding *finding, const char *disk)
{
	const struct breakdown *counts = by_owner(finding, &block_requests_metric, disk, DURING);
	const struct breakdown *sizes = by_owner(finding, &block_bytes_metric, disk, DURING);
	const struct breakdown *counts_before =
		by_owner(finding, &block_requests_metric, disk, JUST_BEFORE);
	const struct breakdown *sizes_before =
		by_owner(finding, &block_bytes_metric, disk, JUST_BEFORE);
	struct loads loads = { .seconds = finding_seconds(finding),
			       .past_is_known = tells_the_past(finding, counts_before) };

	finding->verdict.rate = (double)breakdown_sum(counts) / loads.seconds;
	if (loads.past_is_known)
		finding->verdict.rate_before =
			(double)breakdown_sum(counts_before) / counts_before->seconds;
	FOR_EACH_BREAKDOWN_ROW (row, counts) {
		const struct breakdown_row *size = breakdown_match(sizes, row);
		bool moves_data =
			!strcmp(row->labels[3], "read") || !strcmp(row->labels[3], "write");
		double bytes = size && moves_data ? (double)size->now.sum : 0;

		/* These follow from the other loads, and from the waiters' own calls. */
		if (!row->now.sum || !strcmp(row->labels[2], "journal") ||
		    !strcmp(row->labels[3], "flush"))
			continue;
		loads_add(
			&loads,
			(struct tally_of_load){
				.load = load_of_requests(finding, row, bytes),
				.count = (double)row->now.sum,
				.bytes = bytes,
				.work_before = rate_before(counts_before, row, false) +
					       moves_data * rate_before(sizes_before, row, false) /
						       BYTES_OF_A_REQUEST,
			});
	}
	return loads;
}
