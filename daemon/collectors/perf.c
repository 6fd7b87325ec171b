// SPDX-License-Identifier: MIT
/* The perf collector: each CPU's cycles and instructions, from its PMU. */
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf/perf_types.h"
#include "daemon/collectors/collector.h"
#include "daemon/kernel/core.h"
#include "proto/memory.h"

#include "perf.skel.h"

static const struct {
	const struct metric *metric;
	uint64_t event;
} values[PERF_VALUE_COUNT] = {
	[PERF_CYCLES] = { &cpu_cycles_metric, PERF_COUNT_HW_CPU_CYCLES },
	[PERF_INSTRUCTIONS] = { &cpu_instructions_metric, PERF_COUNT_HW_INSTRUCTIONS },
};

struct reading {
	uint64_t count, running_ns;
};

struct counter {
	int fd; /* or the negative errno of opening it */
	struct reading last;
};

static struct counter *counters; /* at cpu * PERF_VALUE_COUNT + value */
static uint32_t counter_count;
static struct hook_set hooks;
static struct perf_bpf *object; /* NULL without attribution */
static bool has_missed;         /* in the last tick, on a CPU that is online */

/* Pinned, it counts all the time or fails: one that shared the PMU would give only estimates. */
static void open_counter(uint32_t index)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attributes),
		.config = values[index % PERF_VALUE_COUNT].event,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.pinned = true,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, index / PERF_VALUE_COUNT, -1,
			      PERF_FLAG_FD_CLOEXEC);

	counters[index] = (struct counter){ .fd = fd < 0 ? -errno : fd };
	if (fd >= 0 && object &&
	    bpf_map_update_elem(bpf_map__fd(object->maps.perf_counters), &index, &fd, BPF_ANY)) {
		counters[index].fd = -errno;
		close(fd);
	}
}

static void close_counter(uint32_t index)
{
	if (counters[index].fd >= 0)
		close(counters[index].fd);
}

static bool is_offline(const struct counter *counter)
{
	return counter->fd == -ENODEV;
}

static const char *attach_programs(void)
{
	object = hook_set_open(&hooks, perf);
	if (!object)
		return hooks.failure;
	bpf_map__set_max_entries(object->maps.perf_counters, counter_count);
	hook_set_include(&hooks, object->progs.iolens_pmu_tick);
	hook_set_add(&hooks, object->progs.iolens_pmu);
	if (!hook_set_attach(&hooks))
		return NULL;
	object = NULL;
	return hooks.failure;
}

static const char *start(const struct collector_context *context)
{
	int error = -ENODEV;

	counter_count = core.cpu_count * PERF_VALUE_COUNT;
	if (context->settings.collectors[COLLECTOR_PERF].attribution && attach_programs())
		return hooks.failure;
	counters = xcalloc(counter_count, sizeof(*counters));
	has_missed = false;
	for (uint32_t i = 0; i < counter_count; i++) {
		open_counter(i);
		if (error < 0 && !is_offline(&counters[i]))
			error = counters[i].fd;
	}
	if (error == -ENOENT || error == -EOPNOTSUPP || error == -ENODEV || error == -ENOSYS)
		return "this machine has no PMU that counts cycles and instructions, as is usual "
		       "in "
		       "a virtual machine";
	return error < 0 ? bpf_failure_text(error) : NULL;
}

static void stop(void)
{
	hook_set_close(&hooks);
	object = NULL;
	for (uint32_t i = 0; counters && i < counter_count; i++)
		close_counter(i);
	free(counters);
	counters = NULL;
}

static void add(struct store *store, struct series_key key, uint32_t cpu, enum perf_value value,
		uint64_t count)
{
	char number[16];

	snprintf(number, sizeof(number), "%u", cpu);
	key.metric = values[value].metric;
	key.labels[0] = number;
	store_add_counter(store, &key, count);
}

/* Returns whether it is still counting. It stops for good when its CPU goes offline. */
static bool read_counter(struct store *store, uint32_t index)
{
	struct counter *counter = &counters[index];
	struct reading now;

	if (counter->fd < 0 || read(counter->fd, &now, sizeof(now)) != sizeof(now) ||
	    now.running_ns == counter->last.running_ns)
		return false;
	if (!object)
		add(store, (struct series_key){ 0 }, index / PERF_VALUE_COUNT,
		    index % PERF_VALUE_COUNT, now.count - counter->last.count);
	counter->last = now;
	return true;
}

static bool sample(struct recording *recording, uint64_t now_ns)
{
	has_missed = false;
	report_skips(recording, &hooks, COLLECTOR_PERF);
	for (uint32_t cpu = 0; object && cpu < core.cpu_count; cpu++)
		program_invoke(object->progs.iolens_pmu_tick, 0, (int)cpu);
	for (uint32_t i = 0; i < counter_count; i++) {
		if (read_counter(recording->store, i))
			continue;
		close_counter(i);
		open_counter(i);
		has_missed |= !is_offline(&counters[i]);
	}
	return false;
}

static void take_row(struct recording *recording, struct series_key key,
		     const struct kernel_row *row)
{
	for (enum perf_value value = 0; value < PERF_VALUE_COUNT; value++)
		if (row->values[value])
			add(recording->store, key, ROW_SUBJECT(row->key.what), value,
			    row->values[value]);
}

static struct coverage coverage(const struct metric *metric, struct coverage_subject subject)
{
	if (has_missed && !subject.fs && !subject.disk)
		return (struct coverage){ PARTLY_MEASURED,
					  .reason = "a CPU had no counter free, or had only just "
						    "come online" };
	return (struct coverage){ .level = MEASURED };
}

static const char *method(void)
{
	return object ? "tracepoint" : NULL;
}

const struct collector perf_collector = {
	.start = start,
	.stop = stop,
	.sample = sample,
	.take_row = take_row,
	.coverage = coverage,
	.method = method,
};
