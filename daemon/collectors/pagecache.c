// SPDX-License-Identifier: MIT
/* The pagecache collector: buffered reads, mmap faults, and what enters and leaves the cache. */
#include <string.h>
#include <unistd.h>

#include "bpf/layers.h"
#include "daemon/collectors/collector.h"
#include "daemon/kernel/btf.h"

#include "pagecache.skel.h"

static struct hook_set hooks;
static bool reads_are_hooked, faults_are_hooked;

static void choose_read_hooks(struct pagecache_bpf *object)
{
	if (!reads_are_hooked) {
		hook_set_add(&hooks, object->progs.iolens_read_end);
		return;
	}
	hook_set_add(&hooks, object->progs.iolens_read_out);
	hook_set_add(&hooks, object->progs.iolens_read_in);
	/* Before Linux 6.5, splice went through filemap_read() too. */
	if (kernel_function_arity(NULL, "filemap_splice_read") == 5) {
		hook_set_add(&hooks, object->progs.iolens_send_out);
		hook_set_add(&hooks, object->progs.iolens_send_in);
	}
}

static bool attach_programs(const struct collector_settings *settings, bool on_functions)
{
	bool has_fault_tracepoints = kernel_has_tracepoint(NULL, "mm_filemap_fault");
	struct pagecache_bpf *object = hook_set_open(&hooks, pagecache);

	if (!object)
		return false;
	object->rodata->attribution = settings->collectors[COLLECTOR_PAGECACHE].attribution;
	object->rodata->page_bytes = (uint64_t)getpagesize();
	object->rodata->reads_are_hooked = reads_are_hooked = on_functions;
	object->rodata->faults_are_hooked = faults_are_hooked =
		on_functions || has_fault_tracepoints;
	choose_read_hooks(object);
	if (has_fault_tracepoints) {
		hook_set_add(&hooks, object->progs.iolens_fault);
		hook_set_add(&hooks, object->progs.iolens_map);
	} else if (on_functions) {
		hook_set_add(&hooks, object->progs.iolens_fault_in);
		hook_set_add(&hooks, object->progs.iolens_map_in);
	}
	hook_set_add(&hooks, object->progs.iolens_fill);
	hook_set_add(&hooks, object->progs.iolens_evict);
	return hook_set_attach(&hooks) == 0;
}

static const char *pagecache_start(const struct collector_context *context)
{
	if (may_hook_functions(&hooks, &context->settings) &&
	    kernel_function_arity(NULL, "filemap_read") == 3 &&
	    attach_programs(&context->settings, true))
		return NULL;
	return attach_programs(&context->settings, false) ? NULL : hooks.failure;
}

static void pagecache_stop(void)
{
	hook_set_close(&hooks);
}

static bool pagecache_sample(struct recording *recording, uint64_t now_ns)
{
	report_skips(recording, &hooks, COLLECTOR_PAGECACHE);
	return false;
}

static void pagecache_take_row(struct recording *recording, struct series_key key,
			       const struct kernel_row *row)
{
	static const struct metric *const counters[PAGECACHE_VALUE_COUNT] = {
		[PAGECACHE_READS] = &pagecache_reads_metric,
		[PAGECACHE_READ_BYTES] = &pagecache_read_bytes_metric,
		[PAGECACHE_FAULTS] = &pagecache_faults_metric,
		[PAGECACHE_EVICTED] = &pagecache_evicted_metric,
	};

	for (size_t i = 0; i < PAGECACHE_VALUE_COUNT; i++)
		if (row->values[i]) {
			key.metric =
				i < FILL_CONTEXT_COUNT ? &pagecache_filled_metric : counters[i];
			key.labels[0] =
				i < FILL_CONTEXT_COUNT ? metric_value_name(key.metric, i) : NULL;
			store_add_counter(recording->store, &key, row->values[i]);
		}
}

static struct coverage pagecache_coverage(const struct metric *metric,
					  struct coverage_subject subject)
{
	bool is_of_reads = metric == &pagecache_reads_metric ||
			   metric == &pagecache_read_bytes_metric ||
			   metric == &pagecache_miss_ratio_metric;

	if (subject.fs && subject.fs->type == FS_TYPE_NONE)
		return (struct coverage){ NOT_MEASURED,
					  .reason = "iolens does not monitor its type" };
	if (subject.fs && subject.fs->type == FS_ZFS && is_of_reads)
		return (struct coverage){ NOT_APPLICABLE,
					  .reason = "ZFS reads through its own cache, the ARC" };
	if (is_of_reads && !reads_are_hooked)
		return (struct coverage){
			PARTLY_MEASURED,
			.reason = "without function hooks, reads by io_uring, sendfile "
				  "and splice are not seen"
		};
	if (metric == &pagecache_faults_metric && !faults_are_hooked)
		return (struct coverage){
			NOT_MEASURED,
			.reason = "that takes function hooks, or a tracepoint that this "
				  "kernel lacks"
		};
	return (struct coverage){ .level = MEASURED };
}

static const char *pagecache_method(void)
{
	return reads_are_hooked ? "fentry" : "tracepoint";
}

const struct collector pagecache_collector = {
	.start = pagecache_start,
	.stop = pagecache_stop,
	.sample = pagecache_sample,
	.take_row = pagecache_take_row,
	.coverage = pagecache_coverage,
	.method = pagecache_method,
};
