// SPDX-License-Identifier: MIT
/* The fs collector: filesystem calls, by operation, filesystem and WHO. */
#include <string.h>

#include "daemon/collectors/fs/calls.h"
#include "daemon/collectors/fs/methods.h"
#include "daemon/collectors/fs/syscalls.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hooks.h"
#include "daemon/kernel/privileges.h"

#define TICKS_UNTIL_NEW_BASELINE 60

static bool all_tasks_visible;

static void take_calls(struct store *store, struct series_key key, const struct kernel_row *row)
{
	uint32_t detail = ROW_DETAIL(row->key.what);
	bool is_other = FS_DETAIL_OP(detail) >= FIRST_OTHER_OP;
	uint64_t sum = 0;

	key.metric = is_other ? &fs_other_time_metric : &fs_time_metric;
	key.labels[0] = fs_op_names[FS_DETAIL_OP(detail)];
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		key.labels[1] = cause_names[cause_as_known(cause)];
		if (row->values[cause])
			store_add_counter(store, &key, row->values[cause]);
		sum += row->values[cause];
	}
	key.metric = is_other ? &fs_other_latency_metric : &fs_latency_metric;
	key.labels[1] = fs_io_names[FS_DETAIL_OUTCOME(detail)];
	row_add_histogram(store, &key, row, sum);
	key.metric = &fs_bytes_metric;
	if (FS_DETAIL_OP(detail) <= OP_WRITE)
		store_add_counter(store, &key, row->values[FS_VALUE_BYTES]);
}

static void take_row(struct recording *recording, struct series_key key,
		     const struct kernel_row *row)
{
	uint32_t detail = ROW_DETAIL(row->key.what);

	if (ROW_KIND(row->key.what) == FS_ROW_CALLS) {
		take_calls(recording->store, key, row);
		return;
	}
	key.metric = &fs_queued_metric;
	key.labels[0] = fs_op_names[FS_DETAIL_OP(detail)];
	if (ROW_KIND(row->key.what) == FS_ROW_ERRORS) {
		key.metric = FS_DETAIL_OP(detail) >= FIRST_OTHER_OP ? &fs_other_errors_metric
								    : &fs_errors_metric;
		key.labels[1] = errno_label(FS_DETAIL_OUTCOME(detail));
	}
	store_add_counter(recording->store, &key, row->values[0]);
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

static bool sample(struct recording *recording, uint64_t now_ns)
{
	bool could_look = !fs_calls_blindness();

	losses_add(&recording->losses, "fs", "skipped", fs_methods_new_skips());
	update_no_exit_baseline();
	fs_calls_sample();
	return could_look != !fs_calls_blindness();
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
	if (metric == &fs_queued_metric)
		return (struct coverage){ NOT_MEASURED,
					  .reason = "asynchronous I/O is seen only by function "
						    "hooks, and this runs on system calls" };
	if (metric == &fs_errors_metric && op == OP_OPEN)
		return (struct coverage){ NOT_MEASURED,
					  .reason =
						  "a failed open returns no descriptor, so without "
						  "function hooks its filesystem is unknown" };
	return (struct coverage){ .level = MEASURED };
}

static struct coverage type_coverage(const struct metric *metric, enum fs_type type,
				     const struct filesystem *fs, enum fs_op op)
{
	struct coverage coverage = fs_op_coverage(type, fs, op);
	bool of_stuck = metric == &fs_stuck_metric || metric == &fs_stuck_age_metric;

	if (coverage_sees_any(coverage) && of_stuck && !all_tasks_visible)
		return (struct coverage){
			NOT_MEASURED,
			.reason = "the daemon sees only the tasks of its own container: "
				  "run it in the host's PID namespace"
		};
	if (coverage_sees_any(coverage) && of_stuck && fs_calls_blindness())
		return (struct coverage){ NOT_MEASURED, .reason = fs_calls_blindness() };
	if (coverage.level == MEASURED && core_refusal(iolens_switch) &&
	    (of_stuck || metric == &fs_time_metric || metric == &fs_other_time_metric))
		return (struct coverage){ PARTLY_MEASURED, .reason = core_refusal(iolens_switch) };
	if (coverage.level == MEASURED && fs_type_method(type) == HOOKS_SYSCALL)
		return syscall_blind_spot(metric, op);
	return coverage;
}

static struct coverage coverage(const struct metric *metric, struct coverage_subject subject)
{
	enum fs_op op = op_named(subject.value);

	if (subject.fs && subject.fs->type == FS_TYPE_NONE)
		return (struct coverage){ NOT_MEASURED,
					  .reason = "iolens has no hooks for this type of "
						    "filesystem; it monitors ext4, xfs, "
						    "btrfs, nfs, zfs, f2fs, fuse, cifs and ceph" };
	if (subject.fs)
		return type_coverage(metric, subject.fs->type, subject.fs, op);
	/* Of the host as a whole: as well as on its best type. */
	struct coverage best = { NOT_MEASURED, .reason = NULL };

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

static uint64_t seen_since(const struct filesystem *fs)
{
	return fs->monitored_ns;
}

static void describe(struct recording *recording)
{
	struct coverage_log *log = &recording->coverage;

	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++) {
		struct fs_type_status *status = &recording->status.fs_types[type];

		status->method = fs_type_method(type);
		status->mounted = fs_type_is_mounted(type);
		status->remark = coverage_keep(log, fs_type_remark(type)).reason;
		for (enum fs_op op = 0; status->method && status->mounted && op < OP_COUNT; op++)
			status->ops[op] = coverage_keep(log, fs_op_coverage(type, NULL, op));
	}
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

static void refresh(const struct collector_context *context)
{
	for (enum fs_op op = 0; op < OP_COUNT; op++)
		core.shared->slow_ns[op] = context->settings.slow_ns[op];
	fs_calls_set_thresholds();
	fs_methods_refresh();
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

static const char *start(const struct collector_context *context)
{
	free_call_slots();
	all_tasks_visible = sees_all_processes();
	core.shared->split_calls = !core_refusal(iolens_switch);
	int error = core_update_switch_hook();

	if (!error)
		error = fs_calls_start(context->loop, context->recording,
				       context->settings.collectors[COLLECTOR_FS].attribution);
	return error ? bpf_failure_text(error) : fs_methods_start(context);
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
	.start = start,
	.stop = stop,
	.work = fs_methods_work,
	.refresh = refresh,
	.sample = sample,
	.take_row = take_row,
	.coverage = coverage,
	.method = method_name,
	.seen_since = seen_since,
	.describe = describe,
};
