// SPDX-License-Identifier: MIT
/* Charges the PMU's counts to whoever was running. Loaded only with attribution. */
#include "bpf/perf_types.h"
#include "bpf/rows.h"

/* At cpu * PERF_VALUE_COUNT + value. The daemon sizes it. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} perf_counters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, PERF_VALUE_COUNT);
	__type(key, __u32);
	__type(value, __u64);
} perf_charged SEC(".maps");

static __always_inline __u64 counted_since_charge(__u32 cpu, enum perf_value value)
{
	__u64 *charged = array_at(&perf_charged, value);
	struct bpf_perf_event_value now;

	if (!charged || bpf_perf_event_read_value(&perf_counters, cpu * PERF_VALUE_COUNT + value,
						  &now, sizeof(now)))
		return 0;
	/* A counter that was opened again starts from 0. */
	__u64 counted = now.counter >= *charged ? now.counter - *charged : now.counter;

	*charged = now.counter;
	return counted;
}

static __always_inline int charge(void)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct row_key key = { .what = ROW_WHAT(COLLECTOR_PERF, 0, 0, cpu) };
	__u64 cycles = counted_since_charge(cpu, PERF_CYCLES);
	__u64 instructions = counted_since_charge(cpu, PERF_INSTRUCTIONS);

	who_is_running(&key.who);
	struct kernel_row *row = row_take(&key, NO_BUCKET);

	if (row) {
		row->values[PERF_CYCLES] += cycles;
		row->values[PERF_INSTRUCTIONS] += instructions;
		row_release(row);
	}
	return 0;
}

SEC("tp_btf/sched_switch")
int iolens_pmu(__u64 *args)
{
	return charge();
}

/* The daemon runs this on each CPU at each tick. */
SEC("raw_tp")
int iolens_pmu_tick(void *unused)
{
	return charge();
}
