// SPDX-License-Identifier: MIT
/* The methods `files` and `processes`. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/query/batch.h"
#include "daemon/answers/query/unmeasured.h"
#include "daemon/answers/usage/ranking.h"
#include "daemon/recording/members.h"
#include "proto/memory.h"

#define DEFAULT_LIMIT 20
#define MOST_ROWS 2000
#define ENTRIES_IN_A_PIECE 2000
#define MOST_MATCHING_STEPS 200000000
/* A time that an answer gave, to the millisecond, must not bring in another step. */
#define TOLERANCE_NS ((int64_t)NS_PER_MS)

struct asking {
	struct ranking ranking;
	struct buffer steps; /* of struct usage_step *, held */
	size_t added;
	struct buffer members; /* of the result */
	struct batch batch;
	uint64_t lost;
};

static int parse_sort(struct ranking *ranking, const cJSON *params, struct rpc_error *error)
{
	size_t figures = ranking->of == USAGE_OF_FILES ? USAGE_FILE_FIGURES : USAGE_FIGURE_COUNT;
	const char *valid[USAGE_FIGURE_COUNT + 3] = { 0 };
	const char *sort = json_field(params, "sort") ? json_text(params, "sort") : "time";

	memcpy((void *)valid, (const void *)usage_figure_words, figures * sizeof(*valid));
	valid[figures] = "bytes";
	valid[figures + 1] = ranking->of == USAGE_OF_FILES ? NULL : "disk_bytes";
	if (!sort)
		return rpc_fail(error, RPC_INVALID_PARAMS, "\"sort\" must be a figure's name");

	size_t index = word_index(valid, sort, UINT32_MAX);

	if (index == UINT32_MAX)
		return rpc_fail_unknown(error, RPC_INVALID_PARAMS, "sort field", sort, valid);
	ranking->sort = index < figures ? 1U << index
			: index == figures
				? 1U << USAGE_READ_BYTES | 1U << USAGE_WRITE_BYTES
				: 1U << USAGE_DISK_READ_BYTES | 1U << USAGE_DISK_WRITE_BYTES;
	return 0;
}

static int parse_shape(struct ranking *ranking, const cJSON *params, struct rpc_error *error)
{
	const cJSON *threads = json_field(params, "threads");
	double limit = json_field(params, "limit") ? json_number(params, "limit") : DEFAULT_LIMIT;
	const char *by = json_field(params, "by") ? json_text(params, "by") : "file";

	if (!(limit >= 1) || limit != floor(limit))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"limit\" must be a whole number, 1 or more");
	if (threads && !cJSON_IsBool(threads))
		return rpc_fail(error, RPC_INVALID_PARAMS, "\"threads\" must be true or false");
	if (!same_text(by, "file") && !same_text(by, "dir"))
		return rpc_fail(error, RPC_INVALID_PARAMS, "\"by\" must be \"file\" or \"dir\"");
	ranking->limit = (size_t)fmin(limit, MOST_ROWS);
	ranking->by_thread = cJSON_IsTrue(threads);
	ranking->by_directory = same_text(by, "dir");
	return parse_sort(ranking, params, error);
}

static int check_labels(const struct ranking *ranking, struct rpc_error *error)
{
	const struct call_view *view = &ranking->view;
	const struct metric named = { .name = usage_of_words[ranking->of],
				      .collector = usage_collector(ranking->of),
				      .who = WHO_CGROUP_AND_APP };

	if (filter_uses(view->filter, LABEL_OWN) || filter_uses(view->filter, LABEL_OWN + 1))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"%s are not told apart by `op` or `io`; `slow` takes those filters",
				named.name);
	for (enum subject_label label = SUBJECT_FILE; label <= SUBJECT_DIR; label++)
		if (ranking->of == USAGE_OF_PROCESSES && (view->subject.patterns[label][0].length ||
							  view->subject.patterns[label][1].length))
			return rpc_fail(error, RPC_INVALID_PARAMS,
					"processes are not told apart by `%s`; `files` takes that "
					"filter, and names each file's main process",
					subject_labels[label]);
	return require_attribution(view->recording, &named, view->filter, error);
}

/* As in a query, a window alone ends at the last tick, and is whole seconds long. */
static struct period period_of(struct span span, const struct recording *recording)
{
	int64_t last_ns = (int64_t)store_end_ns(recording->store);
	double seconds = ceil((double)(span.end_ns - span.start_ns) / NS_PER_SECOND);

	if (span.trailing)
		return (struct period){ last_ns - llround((seconds - 0.5) * NS_PER_SECOND),
					last_ns };
	return (struct period){ span.start_ns + TOLERANCE_NS,
				MAX(span.end_ns - TOLERANCE_NS, span.start_ns + 2 * TOLERANCE_NS) };
}

static int fail_unmeasured(const struct ranking *ranking, struct period period,
			   struct rpc_error *error)
{
	const struct recording *recording = ranking->view.recording;
	enum collector_id collector = usage_collector(ranking->of);
	struct coverage then = coverage_of_collector(recording, collector, period);
	const char *reason = then.reason;

	if (coverage_sees_any(then) || !reason)
		reason = "history has none of their steps in that span";
	else if (recording->status.collectors[collector].state == COLLECTOR_ON &&
		 period.end_ns >= (int64_t)store_end_ns(recording->store))
		reason = "their collector has only just been turned on: ask again in a second";
	return rpc_fail_unmeasured(error, reason, "%s are not measured",
				   usage_of_words[ranking->of]);
}

/* Adds to the list `unmeasured`, which has just been written. */
static void put_missing_waits(struct buffer *out, const struct recording *recording,
			      struct period period)
{
	struct coverage waits = coverage_of_collector(recording, COLLECTOR_WAITS, period);

	if (waits.level == MEASURED)
		return;

	char *reason =
		xasprintf("time blocked lacks the waits outside calls, since %s", waits.reason);

	out->length -= strlen("]");
	json_open_object(out, NULL);
	json_open_object(out, "labels");
	json_close_object(out);
	json_put_bool(out, "partial", true);
	json_put_text(out, "reason", reason);
	json_close_object(out);
	json_close_list(out);
	free(reason);
}

/* They are the calls of fs.latency and fs.other_latency, and as complete. */
static int put_qualifiers(struct asking *asking, struct period period, struct rpc_error *error)
{
	const struct call_view *view = &asking->ranking.view;
	struct filter *filter = filter_new(view->recording, &fs_latency_metric);

	filter_inherit(filter, view->filter, LABEL_OWN);

	bool refused = filter_resolve(filter, period, error) ||
		       require_measured(view->recording, &fs_latency_metric, filter, period, error);

	if (!refused) {
		struct subjects subjects =
			subjects_find(view->recording, &fs_latency_metric, filter, period);

		filter_put_picks(view->filter, view->now, &asking->members);
		unmeasured_put(&subjects, false, &asking->members);
		if (asking->ranking.of == USAGE_OF_PROCESSES)
			put_missing_waits(&asking->members, view->recording, period);
		subjects_release(&subjects);
	}
	filter_free(filter);
	return refused ? -1 : 0;
}

static void take_lost(const struct query *query, const struct answer *answer, void *context)
{
	(*(struct asking **)context)->lost = query_row(query, 0).sum;
}

static void count_lost(struct asking *asking, struct period period)
{
	struct query *query = query_new(asking->ranking.view.recording, &self_lost_metric,
					span_between(period.start_ns, period.end_ns));

	query_where(query, "collector", collector_names[COLLECTOR_FS]);
	query_where(query, "collector", collector_names[COLLECTOR_FILES]);
	if (asking->ranking.of == USAGE_OF_PROCESSES)
		query_where(query, "collector", collector_names[COLLECTOR_PROCESSES]);
	batch_add(&asking->batch, query, (struct batch_taker){ .take = take_lost }, &asking,
		  sizeof(struct asking *));
}

static int pick_steps(struct asking *asking, struct span span, struct rpc_error *error)
{
	const struct call_view *view = &asking->ranking.view;
	struct period period = period_of(span, view->recording);
	uint64_t covered_ns = 0;
	size_t count;
	struct usage_step **steps =
		usage_steps_in(&view->recording->usage[asking->ranking.of], period, &count);

	if (!count)
		return fail_unmeasured(&asking->ranking, period, error);
	for (size_t i = 0; i < count; i++) {
		*BUFFER_PUSH(&asking->steps, struct usage_step *) = usage_step_hold(steps[i]);
		covered_ns += steps[i]->covered_ns;
	}
	period = (struct period){ steps[0]->period.start_ns, steps[count - 1]->period.end_ns };
	json_put_period(&asking->members, period, view->now);
	json_put_rounded(&asking->members, "covered", (double)covered_ns / NS_PER_SECOND);
	count_lost(asking, period);
	return put_qualifiers(asking, period, error);
}

static int step(void *state, struct buffer *result, struct rpc_error *error)
{
	struct asking *asking = state;
	struct ranking *ranking = &asking->ranking;
	struct usage_step **steps = BUFFER_ITEMS(&asking->steps, struct usage_step *);
	size_t count = BUFFER_COUNT(&asking->steps, struct usage_step *);
	int status = batch_work(&asking->batch, ranking->view.now, error);

	if (status)
		return status;
	if (asking->added == count) {
		ranking_conclude(ranking);
		json_open_object(result, NULL);
		json_put_written(result, NULL, &asking->members);
		json_put_u64(result, "lost", asking->lost);
		ranking_put(result, ranking);
		json_close_object(result);
		return 0;
	}
	for (size_t entries = 0; asking->added < count && entries < ENTRIES_IN_A_PIECE;) {
		entries += 1 + usage_count(&steps[asking->added]->table);
		ranking_add_step(ranking, steps[asking->added++]);
		if (filter_check_effort(ranking->view.filter, error))
			return -1;
		if (ranking->steps > MOST_MATCHING_STEPS)
			return rpc_fail(
				error, RPC_LIMIT,
				"`file` and `dir` take too long to match: use fewer wildcards");
	}
	return 1;
}

static void release(void *state)
{
	struct asking *asking = state;

	batch_clear(&asking->batch);
	BUFFER_FOR_EACH (struct usage_step *, held, &asking->steps)
		usage_step_release(*held);
	buffer_release(&asking->steps);
	buffer_release(&asking->members);
	ranking_release(&asking->ranking);
	free(asking);
}

static size_t bytes(const void *state)
{
	const struct asking *asking = state;

	/* As much again for its strings. */
	return 2 * usage_count(&asking->ranking.picked) * sizeof(struct usage_entry) +
	       batch_bytes(&asking->batch);
}

static int ask(enum usage_of of, const struct request *request, struct reply *reply,
	       struct rpc_error *error)
{
	struct asking *asking = xcalloc(1, sizeof(*asking));
	struct ranking *ranking = &asking->ranking;
	struct span span;

	ranking->of = of;
	if (parse_shape(ranking, request->params, error) ||
	    span_parse(&span, request->params, request->now, error) ||
	    call_view_parse_with_subject(&ranking->view, request, span_mounts(span), error) ||
	    check_labels(ranking, error) || pick_steps(asking, span, error)) {
		release(asking);
		return -1;
	}
	reply->job = (struct job){ asking, step, release, bytes };
	return 0;
}

static int call_files(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	return ask(USAGE_OF_FILES, request, reply, error);
}

static int call_processes(const struct request *request, struct reply *reply,
			  struct rpc_error *error)
{
	return ask(USAGE_OF_PROCESSES, request, reply, error);
}

const struct method files_method = {
	.name = "files",
	.params = (const char *const[]){ "where", "not", "window", "start", "end", "by", "sort",
					 "limit", "redact", NULL },
	.call = call_files,
};

const struct method processes_method = {
	.name = "processes",
	.params = (const char *const[]){ "where", "not", "window", "start", "end", "threads",
					 "sort", "limit", "redact", NULL },
	.call = call_processes,
};
