// SPDX-License-Identifier: MIT
/* The fs collector: filesystem calls, by operation, filesystem and WHO. */
#include "daemon/collectors/fs/fs.h"

#include <string.h>

#include "daemon/collectors/fs/calls.h"
#include "daemon/collectors/fs/methods.h"
#include "daemon/collectors/fs/syscalls.h"
#include "daemon/collectors/self.h"
#include "daemon/collectors/collectors.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hooks.h"
#include "daemon/kernel/privileges.h"
#include "daemon/kernel/rows.h"

#define TICKS_UNTIL_NEW_BASELINE 60

static const struct label_value ops[] = { FS_OPS(AS_LABEL_VALUE){ 0 } };
static const struct label_value transfers[] = { { .name = "read" }, { .name = "write" }, { 0 } };
static const struct label_value io_kinds[] = { FS_IO_KINDS(AS_LABEL_VALUE){ 0 } };
static const struct label_value causes[] = { CAUSES(AS_LABEL_VALUE){ 0 } };

#define FS_METRIC(metric_name, metric_kind, metric_unit, metric_who)                               \
	.name = (metric_name), .kind = (metric_kind), .unit = (metric_unit), .who = (metric_who),  \
	.collector = COLLECTOR_FS, .by_filesystem = true

static const struct metric latency = {
	FS_METRIC("fs.latency", METRIC_HISTOGRAM, UNIT_NS, WHO_CGROUP_AND_APP),
	.description = "How long filesystem calls took",
	.labels = { { "op", .values = ops }, { "io", .values = io_kinds } },
};

static const struct metric bytes = {
	FS_METRIC("fs.bytes", METRIC_COUNTER, UNIT_BYTES, WHO_CGROUP_AND_APP),
	.description = "Bytes that calls read or wrote",
	.labels = { { "op", .values = transfers }, { "io", .values = io_kinds } },
};

static const struct metric errors = {
	FS_METRIC("fs.errors", METRIC_COUNTER, UNIT_COUNT, WHO_CGROUP_AND_APP),
	.description = "Failed calls, by errno name",
	.labels = { { "op", .values = ops }, { .name = "error" } },
};

static const struct metric queued = {
	FS_METRIC("fs.queued", METRIC_COUNTER, UNIT_COUNT, WHO_CGROUP_AND_APP),
	.description = "Asynchronous submissions (libaio, io_uring), which are not timed",
	.labels = { { "op", .values = transfers } },
};

static const struct metric time_by_cause = {
	FS_METRIC("fs.time", METRIC_COUNTER, UNIT_NS, WHO_CGROUP_AND_APP),
	.description = "Where the time of fs.latency went; the causes add up to its sum",
	.labels = { { "op", .values = ops }, { "cause", .values = causes } },
};

static const struct metric stuck = {
	FS_METRIC("fs.stuck", METRIC_GAUGE, UNIT_COUNT, WHO_NONE),
	.description = "Calls in progress for over a second",
	.labels = { { "op", .values = ops } },
};

static const struct metric stuck_age = {
	FS_METRIC("fs.stuck_age", METRIC_GAUGE, UNIT_NS, WHO_NONE),
	.description = "The age of the oldest call in progress for over a second",
	.labels = { { "op", .values = ops } },
};

static bool all_tasks_visible;

static void take_calls(struct store *store, struct series_key key, const struct kernel_row *row)
{
	uint32_t detail = ROW_DETAIL(row->key.what);
	uint64_t sum = 0;

	key.metric = &time_by_cause;
	key.labels[0] = fs_op_names[FS_DETAIL_OP(detail)];
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		key.labels[1] = cause_names[cause];
		if (row->values[cause])
			store_add_counter(store, &key, row->values[cause]);
		sum += row->values[cause];
	}
	key.metric = &latency;
	key.labels[1] = fs_io_names[FS_DETAIL_OUTCOME(detail)];
	row_add_histogram(store, &key, row, sum);
	key.metric = &bytes;
	if (FS_DETAIL_OP(detail) <= OP_WRITE)
		store_add_counter(store, &key, row->values[FS_VALUE_BYTES]);
}

static void take_row(struct store *store, struct series_key key, const struct kernel_row *row)
{
	uint32_t detail = ROW_DETAIL(row->key.what);

	if (ROW_KIND(row->key.what) == FS_ROW_CALLS) {
		take_calls(store, key, row);
		return;
	}
	key.metric = ROW_KIND(row->key.what) == FS_ROW_ERRORS ? &errors : &queued;
	key.labels[0] = fs_op_names[FS_DETAIL_OP(detail)];
	if (key.metric == &errors)
		key.labels[1] = errno_label(FS_DETAIL_OUTCOME(detail));
	store_add_counter(store, &key, row->values[0]);
}

/*
 * pair_is_unsure() in bpf/record.h doubts calls only while exits are being missed, which it knows
 * by the count's differing from this baseline. A minute without a missed exit ends the doubt.
 */
static void update_no_exit_baseline(void)
{
	static uint64_t last_count;
	static unsigned int quiet_ticks;
	uint64_t count = core.shared->lost[COLLECTOR_FS][LOSS_NO_EXIT];

	quiet_ticks = count == last_count ? quiet_ticks + 1 : 0;
	last_count = count;
	if (quiet_ticks == TICKS_UNTIL_NEW_BASELINE)
		core.shared->no_exit_baseline = count;
}

static void sample(struct store *store, uint64_t now_ns)
{
	size_t count;
	const struct stuck_call *calls = fs_calls_find_stuck(now_ns, &count);

	loss_add("fs", "skipped", fs_methods_new_skips());
	update_no_exit_baseline();
	for (size_t i = 0; i < count; i++) {
		const struct call_identity *call = &calls[i].call;
		struct series_key key = { &stuck, call->fsid, .labels = { fs_op_names[call->op] } };

		if (!call->fsid)
			continue;
		store_set_gauge(store, &key, 1);
		key.metric = &stuck_age;
		store_set_gauge(store, &key, now_ns - calls[i].since_ns);
	}
}

static enum fs_op op_named(const char *name)
{
	enum fs_op op = name ? 0 : OP_COUNT;

	while (op < OP_COUNT && strcmp(fs_op_names[op], name) != 0)
		op++;
	return op;
}

/* What the syscall method misses of a metric, whatever the filesystem. */
static struct coverage syscall_blind_spot(const struct metric *metric, enum fs_op op)
{
	if (metric == &queued)
		return (struct coverage){ NOT_MEASURED, "asynchronous I/O is seen only by function "
							"hooks, and this runs on system calls" };
	if (metric == &errors && op == OP_OPEN)
		return (struct coverage){ NOT_MEASURED,
					  "a failed open returns no descriptor, so without "
					  "function hooks its filesystem is unknown" };
	return (struct coverage){ MEASURED, NULL };
}

static struct coverage type_coverage(const struct metric *metric, enum fs_type type,
				     const struct filesystem *fs, enum fs_op op)
{
	struct coverage coverage = fs_op_coverage(type, fs, op);

	if (coverage.level <= PARTLY_MEASURED && (metric == &stuck || metric == &stuck_age) &&
	    !all_tasks_visible)
		return (struct coverage){ NOT_MEASURED,
					  "the daemon sees only the tasks of its own container: "
					  "run it in the host's PID namespace" };
	if (coverage.level == MEASURED && fs_type_method(type) == HOOKS_SYSCALL)
		return syscall_blind_spot(metric, op);
	return coverage;
}

static struct coverage coverage(const struct metric *metric, struct coverage_subject subject)
{
	enum fs_op op = op_named(subject.value);

	if (subject.fs && subject.fs->type == FS_TYPE_NONE)
		return (struct coverage){
			NOT_MEASURED,
			"iolens has no hooks for this type of filesystem; it monitors ext4, xfs, "
			"btrfs, nfs, zfs, f2fs, fuse, cifs and ceph"
		};
	if (subject.fs)
		return type_coverage(metric, subject.fs->type, subject.fs, op);
	/* Of the host as a whole: as well as on its best type. */
	struct coverage best = { NOT_MEASURED, NULL };

	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++) {
		if (!fs_type_method(type))
			continue;
		struct coverage own = type_coverage(metric, type, NULL, op);

		if (!best.reason || own.level < best.level)
			best = own;
		if (best.level == MEASURED)
			return best;
	}
	if (!best.reason)
		best.reason = "no filesystem that iolens monitors is mounted: `iolens mounts` says "
			      "why for each";
	return best;
}

static bool report(size_t index, struct coverage_report *report)
{
	if (index >= FS_TYPE_COUNT)
		return false;
	enum hook_method method = fs_type_method(index);

	report->subject = fs_type_names[index];
	report->hooks = method ? hook_method_names[method] : NULL;
	report->reason = fs_type_remark(index);
	for (enum fs_op op = 0; method && fs_type_is_mounted(index) && op < OP_COUNT; op++) {
		report->items[op].name = fs_op_names[op];
		report->items[op].coverage = fs_op_coverage(index, NULL, op);
		report->item_count++;
	}
	return true;
}

static const char *method_name(void)
{
	enum hook_method common = HOOKS_AUTO;

	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++) {
		enum hook_method method = fs_type_method(type);

		if (method && common && method != common)
			return "mixed";
		if (method)
			common = method;
	}
	return hook_method_names[common ? common : fs_likely_method()];
}

const char *fs_method_of(const struct filesystem *fs)
{
	enum hook_method method = fs->monitored_ns ? fs_type_method(fs->type) : HOOKS_AUTO;

	return method ? hook_method_names[method] : NULL;
}

bool fs_watches_syscalls(void)
{
	return syscall_hooks_attached();
}

static void refresh(const struct config *config)
{
	for (enum fs_op op = 0; op < OP_COUNT; op++)
		core.shared->slow_ns[op] = config->slow_ns[op];
	fs_methods_refresh(config);
}

/* No exit will come for them, and sched and pagecache would go on taking them for running. */
static void abandon_running_calls(void)
{
	for (size_t slot = 0; slot < CALL_SLOTS; slot++)
		core.calls[slot].state = CALL_UNTIMED;
}

/*
 * Not at the stop, when a program may still be using its slot. And not the whole of a slot: its
 * `delay_mark` belongs to sched, which may be running.
 */
static void free_call_slots(void)
{
	for (struct call *call = core.calls; call < core.calls + CALL_SLOTS; call++) {
		call->state = CALL_UNTIMED;
		call->away_from_home = false;
		call->spilled = 0;
		call->tid = 0;
	}
}

static const char *start(const struct config *config)
{
	free_call_slots();
	all_tasks_visible = sees_all_processes();
	core.shared->split_calls = true;
	int error = core_update_switch_hook();

	if (!error)
		error = fs_calls_start(collectors_loop(),
				       config->collectors[COLLECTOR_FS].attribution);
	return error ? bpf_failure_text(error) : fs_methods_start(config);
}

static void stop(void)
{
	fs_methods_stop();
	fs_calls_stop();
	abandon_running_calls();
	core.shared->split_calls = false;
	core_update_switch_hook();
}

const struct collector fs_collector = {
	.id = COLLECTOR_FS,
	.metrics = (const struct metric *const[]){ &latency, &bytes, &errors, &queued,
						   &time_by_cause, &stuck, &stuck_age, NULL },
	.start = start,
	.stop = stop,
	.work = fs_methods_work,
	.refresh = refresh,
	.sample = sample,
	.take_row = take_row,
	.coverage = coverage,
	.hooks = method_name,
	.report = report,
};
