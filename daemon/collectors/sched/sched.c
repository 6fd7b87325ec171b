// SPDX-License-Identifier: MIT
/* The sched collector: waits for a CPU, and who had the CPUs meanwhile. */
#include <stdlib.h>

#include "daemon/collectors/collector.h"
#include "daemon/collectors/sched/throttling.h"
#include "daemon/kernel/btf.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hooks.h"
#include "proto/memory.h"

/* A CPU that switched less often in a tick may hold a long run that is not counted yet. */
#define FEW_SWITCHES 200

static uint64_t *switches_seen;
static const char *no_throttling;

static void take_row(struct recording *recording, struct series_key key,
		     const struct kernel_row *row)
{
	key.metric = &runq_latency_metric;
	row_add_histogram(recording->store, &key, row, row->values[SCHED_WAIT_NS]);
	key.metric = &cpu_usage_metric;
	store_add_counter(recording->store, &key, row->values[SCHED_CPU_NS]);
	if (row->values[SCHED_THROTTLED] && !no_throttling)
		throttling_suspect(cgroup_by_id(row->key.who.cgroup_id));
}

/* Time is counted when a task leaves its CPU, so one that stays has to be asked. */
static void charge_long_runs(void)
{
	for (uint32_t cpu = 0; cpu < core.cpu_count; cpu++) {
		const struct cpu_state *state = &core.cpus[cpu];
		uint64_t switches = state->switches;

		if (!state->known || (state->tid && switches - switches_seen[cpu] < FEW_SWITCHES))
			program_invoke(core.object->progs.iolens_charge, 0, (int)cpu);
		switches_seen[cpu] = switches;
	}
}

static bool sample(struct recording *recording, uint64_t now_ns)
{
	charge_long_runs();
	throttling_sample(recording->store, &cpu_throttled_metric);
	return false;
}

static struct coverage coverage(const struct metric *metric, struct coverage_subject subject)
{
	const char *why = metric == &cpu_throttled_metric ? no_throttling : NULL;

	if (why)
		return (struct coverage){ NOT_MEASURED, .reason = why };
	/* A task that keeps its CPU is then counted late; a moved one's sleep is taken for a wait.
	 */
	if (metric != &cpu_throttled_metric)
		why = metric == &cpu_usage_metric ? core_refusal(iolens_charge)
						  : core_refusal(iolens_migrate);
	return (struct coverage){ why ? PARTLY_MEASURED : MEASURED, .reason = why };
}

static const char *start(const struct collector_context *context)
{
	if (kernel_field_offset(NULL, "sched_info", "last_queued") < 0 ||
	    kernel_field_offset(NULL, "sched_entity", "cfs_rq") < 0)
		return "this kernel was built without CONFIG_SCHED_INFO or CONFIG_FAIR_GROUP_SCHED";
	switches_seen = xcalloc(core.cpu_count, sizeof(*switches_seen));
	no_throttling = context->settings.collectors[COLLECTOR_SCHED].attribution
				? throttling_refusal()
				: "it is by cgroup, and attribution is off for sched";
	throttling_start();
	/* Marks from an earlier run would make all the waits since then look like one. */
	for (size_t slot = 0; slot < CALL_SLOTS; slot++)
		core.calls[slot].delay_mark = 0;
	core.shared->run_queue = true;
	int error = core_update_switch_hook();

	if (error)
		return bpf_failure_text(error);
	charge_long_runs();
	return NULL;
}

static void stop(void)
{
	core.shared->run_queue = false;
	core_update_switch_hook();
	for (uint32_t cpu = 0; cpu < core.cpu_count; cpu++)
		core.cpus[cpu].known = false;
	throttling_stop();
	free(switches_seen);
	switches_seen = NULL;
}

static const char *method_name(void)
{
	return "tracepoint";
}

const struct collector sched_collector = {
	.start = start,
	.stop = stop,
	.sample = sample,
	.take_row = take_row,
	.coverage = coverage,
	.method = method_name,
};
