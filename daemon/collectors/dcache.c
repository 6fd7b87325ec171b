// SPDX-License-Identifier: MIT
/* The dcache collector: path lookups, and the size of the dentry cache. */
#include <inttypes.h>
#include <stdio.h>

#include "bpf/layers.h"
#include "daemon/collectors/collector.h"
#include "daemon/kernel/btf.h"
#include "daemon/kernel/sysfs.h"

#include "dcache.skel.h"

#define DENTRY_STATE "/proc/sys/fs/dentry-state"

static struct hook_set hooks;
static bool entries_are_readable;

static bool read_entries(uint64_t *counts)
{
	char text[160];

	return sysfs_text(text, sizeof(text), DENTRY_STATE) > 0 &&
	       sscanf(text, "%" SCNu64 " %" SCNu64 " %*d %*d %" SCNu64, &counts[ENTRIES_TOTAL],
		      &counts[ENTRIES_UNUSED], &counts[ENTRIES_NEGATIVE]) == ENTRY_STATE_COUNT;
}

static void attach_programs(const struct collector_settings *settings)
{
	int arity = kernel_function_arity(NULL, "lookup_fast");

	if ((arity != 1 && arity != 3) ||
	    !kernel_function_takes(NULL, "lookup_fast", 0, "nameidata")) {
		hook_set_give_up(&hooks, "this kernel has no function lookup_fast to hook");
		return;
	}
	struct dcache_bpf *object = hook_set_open(&hooks, dcache);

	if (!object)
		return;
	object->rodata->attribution = settings->collectors[COLLECTOR_DCACHE].attribution;
	hook_set_add(&hooks, object->progs.iolens_splice);
	hook_set_add(&hooks, object->progs.iolens_add);
	if (kernel_function_arity(NULL, "__lookup_slow") == 3)
		hook_set_add(&hooks, object->progs.iolens_slow, .skips_uncounted = true);
	hook_set_add(&hooks,
		     arity == 1 ? object->progs.iolens_lookup : object->progs.iolens_lookup3);
	hook_set_attach(&hooks);
}

static const char *dcache_start(const struct collector_context *context)
{
	uint64_t counts[ENTRY_STATE_COUNT];

	entries_are_readable = read_entries(counts);
	if (may_hook_functions(&hooks, &context->settings))
		attach_programs(&context->settings);
	return entries_are_readable || hook_set_is_attached(&hooks) ? NULL : hooks.failure;
}

static void dcache_stop(void)
{
	hook_set_close(&hooks);
}

static bool dcache_sample(struct recording *recording, uint64_t now_ns)
{
	uint64_t counts[ENTRY_STATE_COUNT];

	report_skips(recording, &hooks, COLLECTOR_DCACHE);
	entries_are_readable = read_entries(counts);
	for (size_t i = 0; entries_are_readable && i < ENTRY_STATE_COUNT; i++)
		store_set_gauge(recording->store,
				&(struct series_key){ &dcache_entries_metric,
						      .labels = { metric_value_name(
							      &dcache_entries_metric, i) } },
				counts[i]);
	return false;
}

static void dcache_take_row(struct recording *recording, struct series_key key,
			    const struct kernel_row *row)
{
	key.metric = &dcache_lookups_metric;
	for (size_t i = 0; i < LOOKUP_RESULT_COUNT; i++)
		if (row->values[i]) {
			key.labels[0] = metric_value_name(key.metric, i);
			store_add_counter(recording->store, &key, row->values[i]);
		}
}

static struct coverage dcache_coverage(const struct metric *metric, struct coverage_subject subject)
{
	if (metric == &dcache_entries_metric && !entries_are_readable)
		return (struct coverage){ NOT_MEASURED, .reason = DENTRY_STATE " cannot be read" };
	if (metric == &dcache_entries_metric)
		return (struct coverage){ .level = MEASURED };
	if (subject.fs && subject.fs->type == FS_TYPE_NONE && hook_set_is_attached(&hooks))
		return (struct coverage){
			NOT_MEASURED,
			.reason = "filesystems of its type are counted together, as (other)"
		};
	return coverage_of_hooks(&hooks);
}

static const char *dcache_method(void)
{
	return hook_set_is_attached(&hooks) ? "fentry" : "procfs";
}

const struct collector dcache_collector = {
	.start = dcache_start,
	.stop = dcache_stop,
	.sample = dcache_sample,
	.take_row = dcache_take_row,
	.coverage = dcache_coverage,
	.method = dcache_method,
};
