// SPDX-License-Identifier: MIT
/* The waits collector: the time that tasks are blocked outside a timed call. */
#include <bpf/bpf.h>

#include "daemon/collectors/collector.h"
#include "daemon/collectors/fs/calls.h"
#include "daemon/collectors/waits/host_settings.h"
#include "daemon/collectors/waits/memory.h"
#include "daemon/collectors/waits/setting_files.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/privileges.h"
#include "daemon/kernel/sleep_causes.h"
#include "daemon/kernel/wait_calls.h"

enum invocation {
	END_EPISODE,
	NOTE_OWN_PID,
};

static bool all_tasks_visible, fuse_mounted;
static const char *no_memory_counters;

static void take_row(struct recording *recording, struct series_key key,
		     const struct kernel_row *row)
{
	uint32_t detail = ROW_DETAIL(row->key.what);

	key.metric = &wait_latency_metric;
	key.labels[0] = wait_call_name(WAIT_DETAIL_CALL(detail));
	key.labels[1] = cause_names[WAIT_DETAIL_CAUSE(detail)];
	row_add_histogram(recording->store, &key, row, row->values[0]);
}

/* An episode ends when its task next leaves the CPU, so one that stays has to be asked. */
static void end_episodes(void)
{
	for (uint32_t cpu = 0; cpu < core.cpu_count; cpu++) {
		uint32_t tid = core.cpus[cpu].tid;

		if (tid && core.calls[tid % CALL_SLOTS].waiters)
			program_invoke(core.object->progs.iolens_waits, END_EPISODE, (int)cpu);
	}
}

static bool sample(struct recording *recording, uint64_t now_ns)
{
	static bool was_blind;
	bool before = was_blind;

	end_episodes();
	waits_calls_sample();
	if (!no_memory_counters)
		memory_counters_sample(recording->store);
	was_blind = fs_calls_blindness();
	return was_blind != before;
}

static const char *why_no_stuck(void)
{
	return all_tasks_visible ? fs_calls_blindness()
				 : "the daemon sees only the tasks of its own container: run it in "
				   "the host's PID namespace";
}

static struct coverage coverage(const struct metric *metric, struct coverage_subject subject)
{
	bool of_memory = metric == &memory_refaults_metric || metric == &memory_limit_hits_metric;
	const char *why = of_memory ? no_memory_counters : NULL;

	if (metric == &wait_stuck_metric || metric == &wait_stuck_age_metric)
		why = why_no_stuck();
	if (subject.fs && subject.fs->type == FS_TYPE_NONE)
		why = "waits on this type of filesystem are counted under no filesystem";
	if (why)
		return (struct coverage){ NOT_MEASURED, .reason = why };
	if (metric->by_filesystem && fuse_mounted && !sleep_causes_can_tell(CAUSE_FUSE) &&
	    (!subject.fs || subject.fs->type == FS_FUSE))
		return (struct coverage){ PARTLY_MEASURED,
					  .reason =
						  "without the addresses in /proc/kallsyms, a wait "
						  "for a FUSE reply looks like an idle one" };
	/* Locks then have no holders; or a long wait is listed only when its task next sleeps. */
	if (metric == &wait_latency_metric)
		why = core_refusal(iolens_contend) ?: core_refusal(iolens_waits);
	return (struct coverage){ why ? PARTLY_MEASURED : MEASURED, .reason = why };
}

/* For a wait that is part of no operation: the threshold that most operations have. */
static uint64_t usual_threshold(const uint64_t slow_ns[OP_COUNT])
{
	uint64_t usual = 0;
	int most = 0;

	for (enum fs_op op = 0; op < OP_COUNT; op++) {
		int alike = 0;

		for (enum fs_op other = 0; other < OP_COUNT; other++)
			alike += slow_ns[other] == slow_ns[op];
		if (alike > most) {
			most = alike;
			usual = slow_ns[op];
		}
	}
	return usual;
}

static void note_mounted_types(const struct filesystems *filesystems)
{
	bool remote = false;

	fuse_mounted = false;
	FOR_EACH_FILESYSTEM (fs, filesystems) {
		if (fs->unmounted_ns)
			continue;
		fuse_mounted |= fs->type == FS_FUSE;
		remote |= fs->type == FS_NFS || fs->type == FS_CIFS || fs->type == FS_CEPH;
	}
	core.shared->remote_mounted = remote || fuse_mounted;
	/* Only a FUSE reply is waited for interruptibly, so most hosts need not look at those. */
	core.shared->wait_states = TASK_UNINTERRUPTIBLE | (fuse_mounted ? TASK_INTERRUPTIBLE : 0);
}

static void refresh(const struct collector_context *context)
{
	for (enum fs_op op = 0; op < OP_COUNT; op++)
		core.shared->slow_ns[op] = context->settings.slow_ns[op];
	core.shared->slow_ns[OP_COUNT] = usual_threshold(context->settings.slow_ns);
	note_mounted_types(&context->recording->filesystems);
	sleep_causes_refresh();
}

/* One that is left would make its task's next wait seem to have begun before the stop. */
static void forget_waiters(void)
{
	int map = bpf_map__fd(core.object->maps.waiters);
	uint32_t tid;

	for (int i = 0; i < MAX_WAITERS && !bpf_map_get_next_key(map, NULL, &tid); i++)
		if (!bpf_map_delete_elem(map, &tid))
			__atomic_fetch_sub(&core.calls[tid % CALL_SLOTS].waiters, 1,
					   __ATOMIC_RELAXED);
}

static const char *start(const struct collector_context *context)
{
	bool attribution = context->settings.collectors[COLLECTOR_WAITS].attribution;

	all_tasks_visible = sees_all_processes();
	no_memory_counters = memory_counters_refusal();
	if (!no_memory_counters)
		memory_counters_start(attribution);
	forget_waiters();
	core.shared->waits_attributed = attribution;
	program_invoke(core.object->progs.iolens_waits, NOTE_OWN_PID, -1);
	refresh(context);
	int error = core_update_switch_hook();

	if (!error)
		error = waits_calls_start(context->loop, context->recording, attribution);
	return error ? bpf_failure_text(error) : NULL;
}

static void stop(void)
{
	core.shared->wait_states = 0;
	core_update_switch_hook();
	forget_waiters();
	waits_calls_stop();
	memory_counters_stop();
	setting_files_release();
	/* The fs collector may still want the search that is under way. */
	if (!core.shared->split_calls)
		sleep_causes_stop();
}

static const char *method_name(void)
{
	return "tracepoint";
}

const struct collector waits_collector = {
	.start = start,
	.stop = stop,
	.work = sleep_causes_work,
	.refresh = refresh,
	.sample = sample,
	.take_row = take_row,
	.conclude = host_settings_record,
	.coverage = coverage,
	.method = method_name,
};
