// SPDX-License-Identifier: MIT
#include "daemon/helper/shelf.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/answers/query/span.h"
#include "daemon/archive/capture.h"
#include "proto/memory.h"

#define SECOND ((int64_t)NS_PER_SECOND)
/* A span widens to whole steps. */
#define MARGIN_NS (240 * SECOND)
#define LONGEST_STEP 1e8

/* Takes in what the daemon holds between two Unix times. An end of 0 is its last tick. */
static int take_live(struct shelf *shelf, double start, double end, char **problem)
{
	struct capture capture = { fetch_from_link, &shelf->link, MAX(start, 1), .end = end };
	int fd = memfd_create("iolens", MFD_CLOEXEC);

	if (fd < 0) {
		*problem = xasprintf("cannot hold the daemon's history: %s", strerror(errno));
		return -1;
	}
	if (capture_write(&capture, fd, problem)) {
		close(fd);
		return -1;
	}
	source_set_live(shelf->source, fd);
	return 0;
}

int shelf_open(struct shelf *shelf, const char *path, const char *socket_path, char **problem)
{
	/* With no daemon, the files are all there is, and `status` says so. */
	bool live = socket_path && !link_connect(&shelf->link, socket_path);

	shelf->source = source_open(path, live, problem);
	if (!shelf->source || !live)
		return shelf->source ? 0 : -1;
	/* A start in the far future gives no steps: only which run it is, and where it stands. */
	return take_live(shelf, 4e9, 0, problem);
}

void shelf_close(struct shelf *shelf)
{
	replay_free(shelf->replay);
	source_free(shelf->source);
	link_close(&shelf->link);
}

static bool takes_span(const struct method *method)
{
	return !method->params || word_index(method->params, "window", UINT32_MAX) != UINT32_MAX;
}

/* False when whatever is loaded will do. A span that is wrong is for the method to refuse. */
static bool find_need(const struct shelf *shelf, const struct method *method, const cJSON *params,
		      struct period *period)
{
	const struct source *source = shelf->source;
	double step = json_number(params, "step");
	int64_t margin_ns =
		MARGIN_NS + (step > 0 && step < LONGEST_STEP ? (int64_t)step * SECOND : 0);
	struct rpc_error error = { 0 };
	struct span span;

	*period = (struct period){ source->period.end_ns - MARGIN_NS, source->period.end_ns };
	if (!takes_span(method) || span_parse(&span, params, source_end(source), &error) ||
	    (method == &mounts_method && !span.given)) {
		rpc_error_clear(&error);
		return false;
	}
	*period = span.total || json_field(params, "after")
			  ? (struct period){ 0, source->period.end_ns }
			  : (struct period){ span.start_ns - margin_ns, span.end_ns + margin_ns };
	return true;
}

/* Those that list what hourly files have only a few of. */
static bool needs_every_call(const struct method *method)
{
	return method == &slow_method || method == &files_method || method == &processes_method;
}

static int load(struct shelf *shelf, struct period period, bool with_history, bool every_call,
		char **problem)
{
	struct source *source = shelf->source;

	replay_free(shelf->replay);
	shelf->replay = NULL;
	if (source->has_live) {
		struct moment end = source_end(source);
		double start = unix_time_of(period.start_ns, end);
		double stop = unix_time_of(period.end_ns, end);

		if (take_live(shelf, start - (with_history ? 27 * 3600 : 0),
			      stop < end.unix_seconds ? MAX(stop, 2) : 0, problem))
			return -1;
		if (period.end_ns >= (int64_t)end.mono_ns)
			period.end_ns = STILL_GOING;
	}
	if (with_history)
		period = replay_with_history(source, period);
	shelf->replay = replay_load(source, period, every_call, problem);
	return shelf->replay ? 0 : -1;
}

/* The daemon's memory has been taken in only as far as earlier questions went. */
static bool serves(const struct shelf *shelf, struct period period, bool with_history,
		   bool every_call)
{
	const struct source *source = shelf->source;

	if (every_call && shelf->replay->abridged)
		return false;
	if (source->has_live &&
	    (period.start_ns < shelf->asked.start_ns || period.end_ns > shelf->asked.end_ns ||
	     (with_history && !shelf->with_history)))
		return false;
	return replay_serves(shelf->replay, source,
			     with_history ? replay_with_history(source, period) : period);
}

int shelf_prepare(struct shelf *shelf, const struct method *method, struct request *request,
		  struct rpc_error *error)
{
	bool with_history = method == &why_method;
	bool every_call = needs_every_call(method) || json_field(request->params, "after");
	struct period period;
	bool needs_span = find_need(shelf, method, request->params, &period);
	char *problem = NULL;

	if (!shelf->replay || (needs_span && !serves(shelf, period, with_history, every_call))) {
		if (load(shelf, period, with_history, every_call, &problem)) {
			rpc_fail(error, RPC_LIMIT, "%s", problem);
			free(problem);
			return -1;
		}
		shelf->asked = period;
		shelf->with_history = with_history;
	}
	request->recording = shelf->replay->recording;
	request->now = source_end(shelf->source);
	return 0;
}

static void put_label(struct buffer *out, const char *name, const char *text)
{
	char *label = label_from_name(text);

	json_put_text(out, name, label);
	free(label);
}

static void put_gap(struct buffer *out, struct gap gap, struct moment now)
{
	json_open_object(out, NULL);
	json_put_period(out, gap.period, now);
	json_put_bool(out, "reboot", gap.reboot);
	json_put_text(out, "reason", gap.reason);
	json_close_object(out);
}

/* Those between runs are known from the start, and those within a run once it has been read. */
static void put_gaps(struct buffer *out, const struct shelf *shelf, struct moment now)
{
	json_open_list(out, "gaps");
	BUFFER_FOR_EACH (const struct run, run, &shelf->source->runs) {
		if ((char *)run != shelf->source->runs.data)
			put_gap(out, gap_before(run), now);
		BUFFER_FOR_EACH (const struct gap, gap, &shelf->replay->gaps)
			if (!gap->leads_in && periods_overlap(gap->period, run_period(run)))
				put_gap(out, *gap, now);
	}
	json_close_list(out);
}

static void put_runs(struct buffer *out, const struct source *source, struct moment now)
{
	json_open_list(out, "runs");
	BUFFER_FOR_EACH (const struct run, run, &source->runs) {
		json_open_object(out, NULL);
		json_put_text(out, "instance", run->instance);
		json_put_text(out, "host", run->host);
		json_put_text(out, "kernel", run->kernel);
		json_put_period(out, run_period(run), now);
		json_put_bool(out, "reboot", run->after_reboot);
		json_close_object(out);
	}
	json_close_list(out);
}

void shelf_put_status(const struct shelf *shelf, struct buffer *out)
{
	const struct source *source = shelf->source;
	struct moment now = source_end(source);

	json_open_object(out, "recording");
	put_label(out, "source", source->path);
	json_put_period(out, source->period, now);
	json_put_bool(out, "live", source->has_live);
	json_put_bool(out, "redacted", source->redacted);
	json_put_bool(out, "anonymized", source->anonymized);
	put_runs(out, source, now);
	put_gaps(out, shelf, now);
	json_open_list(out, "damage");
	BUFFER_FOR_EACH (const struct damage, damage, &source->damage) {
		json_open_object(out, NULL);
		put_label(out, "file", damage->file);
		json_put_u64(out, "offset", damage->offset);
		json_put_u64(out, "bytes", damage->bytes);
		json_put_text(out, "reason", damage->reason);
		json_close_object(out);
	}
	json_close_list(out);
	json_open_list(out, "strangers");
	BUFFER_FOR_EACH (char *const, name, &source->strangers)
		json_put_text(out, NULL, *name);
	json_close_list(out);
	json_close_object(out);
}
