// SPDX-License-Identifier: MIT
/* The pagecache collector: buffered reads, mmap faults, and what enters and leaves the cache. */
#include <string.h>
#include <unistd.h>

#include "bpf/layers.h"
#include "daemon/collectors/collector.h"
#include "daemon/collectors/hook_status.h"
#include "daemon/kernel/btf.h"

#include "pagecache.skel.h"

static const struct label_value contexts[] = {
	[FILL_READ] = { "read", UNIT_NONE, "during a buffered read, read-ahead included" },
	[FILL_WRITE] = { "write", UNIT_NONE, "during a buffered write" },
	[FILL_FAULT] = { "fault", UNIT_NONE, "during an mmap fault, read-ahead included" },
	[FILL_OTHER] = { "other", UNIT_NONE, "anything else, such as fadvise" },
	{ 0 },
};

#define BY_FILESYSTEM_AND_WHO                                                                      \
	.collector = COLLECTOR_PAGECACHE, .by_filesystem = true, .who = WHO_CGROUP_AND_APP

static const struct metric reads = {
	.name = "pagecache.reads",
	.description = "Reads through the page cache",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	BY_FILESYSTEM_AND_WHO,
};

static const struct metric read_bytes = {
	.name = "pagecache.read_bytes",
	.description = "Bytes read through the page cache",
	.kind = METRIC_COUNTER,
	.unit = UNIT_BYTES,
	BY_FILESYSTEM_AND_WHO,
};

static const struct metric faults = {
	.name = "pagecache.faults",
	.description = "Page faults that looked for a mapped file's data, cached or not",
	.kind = METRIC_COUNTER,
	.unit = UNIT_COUNT,
	BY_FILESYSTEM_AND_WHO,
};

static const struct metric filled = {
	.name = "pagecache.filled",
	.description = "File data brought into the page cache",
	.kind = METRIC_COUNTER,
	.unit = UNIT_BYTES,
	BY_FILESYSTEM_AND_WHO,
	.labels = { { "context", contexts, false } },
};

static const struct metric evicted = {
	.name = "pagecache.evicted",
	.description = "File data removed from the page cache, for any reason",
	.kind = METRIC_COUNTER,
	.unit = UNIT_BYTES,
	.collector = COLLECTOR_PAGECACHE,
	.by_filesystem = true,
};

static const struct metric miss_ratio = {
	.name = "pagecache.miss_ratio",
	.description = "Bytes that reads brought into the page cache, read-ahead included, over "
		       "bytes read",
	.kind = METRIC_RATIO,
	.unit = UNIT_RATIO,
	BY_FILESYSTEM_AND_WHO,
	.numerator = { &filled, (const char *const[]){ "read", NULL } },
	.denominator = { &read_bytes, NULL },
};

static const struct metric *const metrics[] = { &reads,   &read_bytes, &faults, &filled,
						&evicted, &miss_ratio, NULL };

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

static bool attach_programs(const struct config *config, bool on_functions)
{
	bool has_fault_tracepoints = kernel_has_tracepoint(NULL, "mm_filemap_fault");
	struct pagecache_bpf *object = hook_set_open(&hooks, pagecache);

	if (!object)
		return false;
	object->rodata->attribution = config->collectors[COLLECTOR_PAGECACHE].attribution;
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

static const char *pagecache_start(const struct config *config)
{
	if (may_hook_functions(&hooks, config) &&
	    kernel_function_arity(NULL, "filemap_read") == 3 && attach_programs(config, true))
		return NULL;
	return attach_programs(config, false) ? NULL : hooks.failure;
}

static void pagecache_stop(void)
{
	hook_set_close(&hooks);
}

static void pagecache_sample(struct store *store, uint64_t now_ns)
{
	report_skips(&hooks, COLLECTOR_PAGECACHE);
}

static void pagecache_take_row(struct store *store, struct series_key key,
			       const struct kernel_row *row)
{
	static const struct metric *const counters[PAGECACHE_VALUE_COUNT] = {
		[PAGECACHE_READS] = &reads,
		[PAGECACHE_READ_BYTES] = &read_bytes,
		[PAGECACHE_FAULTS] = &faults,
		[PAGECACHE_EVICTED] = &evicted,
	};

	for (size_t i = 0; i < PAGECACHE_VALUE_COUNT; i++)
		if (row->values[i]) {
			key.metric = i <= FILL_OTHER ? &filled : counters[i];
			key.labels[0] = i <= FILL_OTHER ? contexts[i].name : NULL;
			store_add_counter(store, &key, row->values[i]);
		}
}

static struct coverage pagecache_coverage(const struct metric *metric,
					  struct coverage_subject subject)
{
	bool is_of_reads = metric == &reads || metric == &read_bytes || metric == &miss_ratio;

	if (subject.fs && subject.fs->type == FS_TYPE_NONE)
		return (struct coverage){ NOT_MEASURED, "iolens does not monitor its type" };
	if (subject.fs && subject.fs->type == FS_ZFS && is_of_reads)
		return (struct coverage){ NOT_APPLICABLE,
					  "ZFS reads through its own cache, the ARC" };
	if (is_of_reads && !reads_are_hooked)
		return (struct coverage){ PARTLY_MEASURED,
					  "without function hooks, reads by io_uring, sendfile "
					  "and splice are not seen" };
	if (metric == &faults && !faults_are_hooked)
		return (struct coverage){ NOT_MEASURED,
					  "that takes function hooks, or a tracepoint that this "
					  "kernel lacks" };
	return (struct coverage){ MEASURED, NULL };
}

static const char *pagecache_method(void)
{
	return reads_are_hooked ? "fentry" : "tracepoint";
}

const struct collector pagecache_collector = {
	.id = COLLECTOR_PAGECACHE,
	.metrics = metrics,
	.start = pagecache_start,
	.stop = pagecache_stop,
	.sample = pagecache_sample,
	.take_row = pagecache_take_row,
	.coverage = pagecache_coverage,
	.hooks = pagecache_method,
};
