// SPDX-License-Identifier: MIT
/* The async collector: requests through libaio and io_uring. */
#include "bpf/async.h"
#include "daemon/collectors/async/interfaces.h"
#include "daemon/collectors/fs/calls.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/ring.h"
#include "proto/clock.h"

static const struct collector_context *context;
static struct ring *stuck_ring;
static struct buffer stuck; /* of struct stuck_call, during a sample */
static bool had_stuck;

static bool is_wanted(enum fs_type type)
{
	return type < FS_TYPE_COUNT && context->settings.fs_type_enabled[type];
}

static void take_stuck_request(const void *message, size_t size)
{
	const struct stuck_request *report = message;

	if (!is_wanted(FS_HANDLE_TYPE(report->call.fs)))
		return;
	struct stuck_call request = {
		.call = call_identify(&report->call, report->io,
				      context->settings.collectors[COLLECTOR_ASYNC].attribution),
		.since_ns = report->since_ns,
		/* There is no sleeping task whose stack would tell. */
		.waiting = CAUSE_OTHER,
	};

	request.call.kind = KIND_ASYNC;
	request.call.syscall = report->by_ring ? "io_uring_enter" : "io_submit";
	*BUFFER_PUSH(&stuck, struct stuck_call) = request;
}

static const char *async_start(const struct collector_context *given)
{
	context = given;

	const char *failure = interfaces_attach(&context->settings);

	if (failure)
		return failure;
	stuck_ring = ring_open(context->loop, interfaces_object()->maps.request_ring,
			       take_stuck_request);
	return stuck_ring ? NULL : "its list of stuck requests could not be opened";
}

static void async_stop(void)
{
	ring_close(stuck_ring);
	stuck_ring = NULL;
	interfaces_detach();
	if (had_stuck)
		recording_set_stuck_requests(context->recording, NULL, 0, false, monotonic_ns());
	had_stuck = false;
}

static bool async_sample(struct recording *recording, uint64_t now_ns)
{
	bool end_was_skipped = interfaces_report_skips(recording);
	int unreported =
		program_invoke(interfaces_object()->progs.iolens_requests, end_was_skipped, -1);

	ring_drain(stuck_ring);
	if (had_stuck || stuck.length || unreported)
		recording_set_stuck_requests(recording, BUFFER_ITEMS(&stuck, struct stuck_call),
					     BUFFER_COUNT(&stuck, struct stuck_call), unreported,
					     monotonic_ns());
	had_stuck = stuck.length || unreported;
	BUFFER_FOR_EACH (struct stuck_call, request, &stuck)
		call_forget(&request->call);
	buffer_release(&stuck);
	return false;
}

static void async_take_row(struct recording *recording, struct series_key key,
			   const struct kernel_row *row)
{
	uint32_t detail = ROW_DETAIL(row->key.what);

	if (!is_wanted(FS_HANDLE_TYPE(ROW_SUBJECT(row->key.what))))
		return;
	key.labels[0] = fs_op_names[FS_DETAIL_OP(detail)];
	if (ROW_KIND(row->key.what) == ASYNC_ROW_ERRORS) {
		key.metric = &fs_async_errors_metric;
		key.labels[1] = errno_label(FS_DETAIL_OUTCOME(detail));
		store_add_counter(recording->store, &key, row->values[0]);
		return;
	}
	key.metric = &fs_async_metric;
	key.labels[1] = fs_io_names[FS_DETAIL_OUTCOME(detail)];
	row_add_histogram(recording->store, &key, row, row->values[ASYNC_SUM_NS]);
	key.metric = &fs_async_bytes_metric;
	if (FS_DETAIL_OP(detail) != OP_FSYNC)
		store_add_counter(recording->store, &key, row->values[ASYNC_BYTES]);
}

static struct coverage async_coverage(const struct metric *metric, struct coverage_subject subject)
{
	bool of_fsync = same_text(subject.value, fs_op_names[OP_FSYNC]);

	if (subject.fs && subject.fs->type == FS_TYPE_NONE)
		return (struct coverage){ NOT_MEASURED,
					  .reason = "iolens does not monitor its type" };
	if (subject.fs && !is_wanted(subject.fs->type))
		return (struct coverage){
			NOT_MEASURED,
			.reason = "its type is turned off under [filesystems] in the config file",
			"its type was turned off in the config file",
		};
	if (of_fsync && metric == &fs_async_bytes_metric)
		return (struct coverage){ .level = MEASURED };
	return interfaces_coverage(subject.fs, of_fsync);
}

const struct collector async_collector = {
	.start = async_start,
	.stop = async_stop,
	.sample = async_sample,
	.take_row = async_take_row,
	.coverage = async_coverage,
	.method = interfaces_method,
};
