// SPDX-License-Identifier: MIT
/* iolens fs, block, runq and waits. */
#include "client/cli/commands.h"
#include "client/cli/sections.h"
#include "client/lib/answer.h"
#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/format.h"
#include "proto/names.h"

static const char *const common_ops[] = { COMMON_OPS(AS_NAME) NULL };
static const char *const other_ops[] = { OTHER_OPS(AS_NAME) NULL };
static const char *const synchronous_only_ops[] = { "open", "getattr", "unlink", "rename",
						    OTHER_OPS(AS_NAME) NULL };

static const struct section common_calls = {
	.title = "Filesystem calls",
	.idle = "No calls.",
	.metric = "fs.latency",
	.by = "mount,op",
	.is_of_calls = true,
	.foreign_ops = other_ops,
	.columns = {
		LATENCY_COLUMNS,
		{ "bytes", "fs.bytes", "sum", .cell = bandwidth_cell },
		{ "errors", "fs.errors", "sum", .cell = count_cell },
		{ "cause", "fs.time", "sum", .cell = cause_cell, .also_by = "cause" },
	},
};

static const struct section other_calls = {
	.title = "Other operations",
	.idle = "No calls.",
	.metric = "fs.other_latency",
	.by = "mount,op",
	.has_own_ops = true,
	.foreign_ops = common_ops,
	.columns = {
		LATENCY_COLUMNS,
		{ "errors", "fs.other_errors", "sum", .cell = count_cell },
		{ "cause", "fs.other_time", "sum", .cell = cause_cell, .also_by = "cause" },
	},
};

static const struct section async_requests = {
	.title = "Asynchronous requests",
	.idle = "No requests.",
	.metric = "fs.async",
	.by = "mount,op",
	.foreign_ops = synchronous_only_ops,
	.columns = { LATENCY_COLUMNS,
		     { "bytes", "fs.async_bytes", "sum", .cell = bandwidth_cell },
		     { "errors", "fs.async_errors", "sum", .cell = count_cell } },
};

static const struct section disk_requests = {
	.title = "Disk requests",
	.idle = "No requests.",
	.metric = "block.latency",
	.by = "disk,op",
	.columns = {
		LATENCY_COLUMNS,
		{ "queue_p99", "block.queue", "p99", .cell = stat_cell },
		{ "size_p50", "block.size", "p50", .cell = stat_cell },
		{ "bytes", "block.size", "sum", .cell = bandwidth_cell },
		{ "errors", "block.errors", "sum", .cell = count_cell },
	},
};

static const struct section volume_requests = {
	.title = "Volumes",
	.idle = "No requests.",
	.metric = "volume.latency",
	.by = "volume,op",
	.may_be_absent = true,
	.columns = { LATENCY_COLUMNS },
};

/* A flush has no bytes. */
static const struct section disk_owners = {
	.title = "Who loads the disks",
	.idle = "No requests.",
	.metric = "block.bytes",
	.by = "disk",
	.default_by = "op",
	.sort = "sum",
	.limit = 30,
	.columns = {
		{ "count", "block.requests", "sum", .cell = count_cell, .adds_rows_from = 1 },
		{ "rate", "block.requests", "sum", .cell = frequency_cell },
		OWN_COLUMN("sum"),
		{ "bytes", NULL, "sum", .cell = bandwidth_cell },
	},
};

/* A task that never leaves its CPU never waits, and may be the very one to blame. */
static const struct section cpu_waits = {
	.title = "Waits for a CPU",
	.idle = "No waits.",
	.metric = "runq.latency",
	.default_by = "cgroup",
	.sort = "sum",
	.limit = 30,
	.columns = {
		LATENCY_COLUMNS,
		{ "cpu", "cpu.usage", "rate", .cell = load_cell,
		  .adds_rows_from = 0.05 * NS_PER_SECOND },
		{ "throttled", "cpu.throttled", "rate", .cell = load_cell },
	},
};

static const struct section blocked_time = {
	.title = "Time blocked outside the timed calls",
	.idle = "No waits.",
	.metric = "wait.latency",
	.by = "mount,call,cause",
	.default_by = "app",
	.sort = "sum",
	.limit = 30,
	.columns = { OWN_COLUMN("count"), OWN_COLUMN("sum"), OWN_COLUMN("p50"), OWN_COLUMN("p99"),
		     OWN_COLUMN("max") },
};

#define SECTIONS(...) ((const struct section *const[]){ __VA_ARGS__, NULL })

static int run_fs(struct invocation *invocation)
{
	return sections_run(invocation, SECTIONS(&common_calls, &other_calls, &async_requests));
}

/* A disk that completes nothing has no latency, and would look idle. */
static void warn_of_hung_disks(struct view *view, const struct request *ages)
{
	const cJSON *row;

	cJSON_ArrayForEach (row, json_field(ages->result, "rows"))
		if (json_number(row, "value") > NS_PER_SECOND)
			caveat_add(view->caveats,
				   "%s has held a request for %s without completing it",
				   row_label(row, "disk"),
				   format_value(json_number(row, "value"), "ns").text);
}

static int run_block(struct invocation *invocation)
{
	struct view view;

	view_init(&view, invocation);

	const struct request *ages = view_query(&view, "block.stuck_age", "disk");
	bool by_owner = invocation_option(invocation, "by") ||
			params_use_labels(ages->params, WHO_LABELS ",origin");

	filter_keep_labels(ages->params, FILESYSTEM_LABELS ",disk");

	int status = sections_show(&view, by_owner ? SECTIONS(&disk_owners)
						   : SECTIONS(&disk_requests, &volume_requests));

	if (!status && !invocation->json)
		warn_of_hung_disks(&view, ages);
	return view_finish(&view, status);
}

static int run_runq(struct invocation *invocation)
{
	return sections_run(invocation, SECTIONS(&cpu_waits));
}

static int run_waits(struct invocation *invocation)
{
	return sections_run(invocation, SECTIONS(&blocked_time));
}

static const struct command_option fs_options[] = {
	{ "by", "LABELS", "also split by these, such as app, cgroup, unit or io" },
	SORT_OPTION,
	LIMIT_OPTION,
	CSV_OPTION,
	{ 0 },
};

const struct command fs_command = {
	.name = "fs",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Show the latency of each filesystem's operations",
	.details = "CAUSE is where most of the time went. PATH is any path on the filesystem.\n"
		   "JSON and CSV hold one table: the first that the op filters leave.\n",
	.examples = "  iolens fs\n"
		    "  iolens fs /var/lib/postgresql op=fsync --by app --sort p99\n"
		    "  iolens fs / --start 03:00 --window 10m\n",
	.options = fs_options,
	.takes = TAKES_ALL,
	.run = run_fs,
};

static const struct command_option block_options[] = {
	{ "by", "LABELS", "show who loads each disk: by cgroup, app, unit, origin or op" },
	SORT_OPTION,
	LIMIT_OPTION,
	CSV_OPTION,
	{ 0 },
};

const struct command block_command = {
	.name = "block",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Show the latency, queue time and size of disk requests",
	.details =
		"With PATH, it shows the disks beneath that filesystem, and all their requests.\n"
		"PATH may also be a disk or a partition, such as /dev/sda.\n",
	.examples = "  iolens block\n"
		    "  iolens block /data op=write --watch\n"
		    "  iolens block --by cgroup,origin\n",
	.options = block_options,
	.takes = TAKES_ALL,
	.run = run_block,
};

static const struct command_option runq_options[] = {
	{ "by", "LABELS", "split by these instead of cgroup, such as app or unit" },
	SORT_OPTION,
	LIMIT_OPTION,
	CSV_OPTION,
	{ 0 },
};

const struct command runq_command = {
	.name = "runq",
	.synopsis = "[FILTER...]",
	.summary = "Show who waits for a CPU, and who uses them",
	.details =
		"CPU and THROTTLED are shares of one CPU. Who waited longest in all comes first.\n",
	.examples = "  iolens runq\n"
		    "  iolens runq --by app --sort p99 --limit 10\n",
	.options = runq_options,
	.takes = TAKES_ALL & ~TAKES_PATH,
	.run = run_runq,
};

static const struct command_option waits_options[] = {
	{ "by", "LABELS", "split by these instead of app, such as cgroup or unit" },
	SORT_OPTION,
	LIMIT_OPTION,
	CSV_OPTION,
	{ 0 },
};

const struct command waits_command = {
	.name = "waits",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Show who was blocked outside the timed calls, for what and where",
	.details = "A wait is counted when it ends: `iolens stuck` has those that go on.\n"
		   "With PATH, waits on no known filesystem are left out.\n",
	.examples = "  iolens waits\n"
		    "  iolens waits cause=memory --by cgroup --window 10m\n",
	.options = waits_options,
	.takes = TAKES_ALL,
	.run = run_waits,
};
