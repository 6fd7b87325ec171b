// SPDX-License-Identifier: MIT
/*
 * Takes a query through its phases. History is read twice when points are asked for: once to
 * find the rows that `limit` keeps, and again for the points of only those.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/params.h"
#include "daemon/answers/query/execution.h"
#include "daemon/answers/query/unmeasured.h"
#include "proto/json_writer.h"
#include "proto/memory.h"

#define PIECE_EFFORT ((int64_t)NS_PER_MS)
#define FIGURES_EFFORT 300
#define EFFORT_PER_BYTE_WRITTEN 3
/* No point is written in fewer bytes, so a hopeless query can be refused early. */
#define SHORTEST_POINT 32
#define ROWS_BYTES (64ULL << 20)
#define BYTES_OF_A_PATTERN 128
#define MAX_PLAIN_POINTS_BYTES (16ULL << 20)

/* Lets the store free what only this query could still read. */
static void stop_reading(struct query *query)
{
	struct execution *exec = &query->exec;

	if (exec->holding)
		store_unhold(query->recording->store, &exec->hold);
	exec->holding = false;
	while (exec->term_count)
		free(exec->terms[--exec->term_count].verdicts);
	exec->verdict_bytes = 0;
}

static void end_execution(struct query *query)
{
	struct execution *exec = &query->exec;

	stop_reading(query);
	rows_release(exec);
	plan_release(&exec->plan);
	buffer_release(&exec->qualifiers);
	buffer_release(&exec->json);
	rpc_error_clear(&exec->error);
	*exec = (struct execution){ 0 };
}

void query_free(struct query *query)
{
	if (!query)
		return;
	end_execution(query);
	filter_free(query->filter);
	cJSON_Delete(query->where);
	rpc_error_clear(&query->refusal);
	free(query);
}

static bool cursor_is_from_another_run(const struct query *query)
{
	return query->has_cursor && query->cursor.run != query->recording->store->start_ns;
}

/* Where `after` points: at this run's start, if the cursor is from another. */
static int64_t cursor_second(const struct query *query)
{
	if (!query->has_cursor)
		return NO_CURSOR;
	return cursor_is_from_another_run(query) ? 0 : query->cursor.second;
}

static int check_question(struct query *query, struct period period, struct rpc_error *error)
{
	if (query->refusal.code)
		return rpc_fail(error, RPC_INTERNAL, "%s", query->refusal.message);
	if (cursor_second(query) > query->recording->store->now)
		return rpc_fail(
			error, RPC_INVALID_PARAMS,
			"`after` is ahead of the last tick; pass the `cursor` of an earlier "
			"answer unchanged");
	if (filter_resolve(query->filter, period, error))
		return -1;
	return query_check_distinct(query, &query->exec.unit, error);
}

/* A span that ends at the last tick is also about whatever has changed since. */
static struct period asked_period(const struct query *query, int64_t until)
{
	const struct store *store = query->recording->store;
	int64_t length_ns = query->span.end_ns - query->span.start_ns;

	if (!query->span.trailing)
		return span_mounts(query->span);
	return (struct period){
		query->has_cursor && !query->span.given ? plan_time_of(store, cursor_second(query))
							: plan_time_of(store, until) - length_ns,
		until < store->now ? plan_time_of(store, until) : STILL_GOING,
	};
}

static void prepare_scan(struct query *query)
{
	const struct plan *plan = &query->exec.plan;
	struct subjects subjects = subjects_find(query->recording, query->metric, query->filter,
						 (struct period){ plan->start_ns, plan->end_ns });
	struct covered covered = covered_find(&subjects, query->span.total);

	scan_prepare(query, &covered);
	query->exec.verdict_bytes = query->exec.term_count * sizeof(uint32_t) *
				    series_id_limit(&query->recording->store->series);
	covered_release(&covered);
	subjects_release(&subjects);
}

static int begin_execution(struct query *query, struct moment now, int64_t until,
			   struct rpc_error *error)
{
	struct execution *exec = &query->exec;
	struct plan_request request = {
		.span = query->span,
		.after = query->span.given ? NO_CURSOR : cursor_second(query),
		.until = until,
		.step = query->step,
		.wants_who = query_wants_who(query),
	};

	end_execution(query);
	exec->asked = asked_period(query, until);
	if (check_question(query, exec->asked, error))
		return -1;
	/* A long step would bring in what a disk did before the mount, or after it. */
	request.wants_detail = query->metric->kind == METRIC_GAUGE ||
			       filter_disks_change(query->filter, exec->asked);
	if (plan_make(&exec->plan, query->recording->store, &request, error))
		return -1;
	exec->now = now;
	exec->restarted = cursor_is_from_another_run(query);
	exec->max_reply_bytes = MAX_PLAIN_POINTS_BYTES;
	store_hold(query->recording->store, &exec->hold);
	exec->holding = true;
	prepare_scan(query);
	exec->phase = PHASE_SCAN;
	return 0;
}

static int want_json(struct query *query, uint64_t max_reply_bytes)
{
	struct execution *exec = &query->exec;
	struct period told = { exec->plan.start_ns, MAX(exec->plan.end_ns, exec->asked.end_ns) };

	exec->as_json = true;
	exec->max_reply_bytes = max_reply_bytes;
	render_qualifiers(query, query->span.total ? period_present() : told);
	return 0;
}

int query_start_plain(struct query *query, struct moment now, struct rpc_error *error)
{
	return begin_execution(query, now, query->recording->store->now, error);
}

int query_start(struct query *query, struct moment now, uint64_t max_reply_bytes,
		struct rpc_error *error)
{
	return query_start_plain(query, now, error) ? -1 : want_json(query, max_reply_bytes);
}

/* Without data, only what was measured may be answered with zeros. */
static int check_zeros(const struct query *query, struct period period, struct rpc_error *error)
{
	/* Whoever asks about the last minute takes the answer for how things are. */
	if (period.end_ns == STILL_GOING)
		period = period_present();
	if (!query->exec.has_data &&
	    require_measured(query->recording, query->metric, query->filter, period, error))
		return -1;
	return query->exec.has_attributed_data
		       ? require_cgroups(query->recording, query->metric, query->filter, error)
		       : require_attribution(query->recording, query->metric, query->filter, error);
}

static void move_cursor(struct query *query, int64_t second)
{
	query->has_cursor = true;
	query->cursor.run = query->recording->store->start_ns;
	query->cursor.second = second;
}

int query_follow(struct query *query, struct rpc_error *error)
{
	if (!query->span.trailing && !query->span.total)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"a subscription follows the present; leave out `start` and `end`");
	if (!query->has_cursor)
		move_cursor(query, query->recording->store->now);
	return check_question(query, period_present(), error)
		       ? -1
		       : check_zeros(query, period_present(), error);
}

bool query_is_behind(const struct query *query)
{
	return cursor_second(query) < query->recording->store->now;
}

int query_start_next(struct query *query, struct moment now, uint64_t max_reply_bytes,
		     struct rpc_error *error)
{
	/* The running totals exist only as they are now. */
	int64_t until = query->span.total
				? query->recording->store->now
				: plan_next_end(query->recording->store, cursor_second(query));

	int result = begin_execution(query, now, until, error);

	query->exec.followed_from = query->cursor;
	move_cursor(query, until);
	return result ? -1 : want_json(query, max_reply_bytes);
}

void query_take_back(struct query *query)
{
	if (query->exec.phase != PHASE_IDLE)
		query->cursor = query->exec.followed_from;
	end_execution(query);
}

size_t query_bytes(const struct query *query)
{
	const struct execution *exec = &query->exec;

	return sizeof(*query) + filter_pattern_count(query->filter) * BYTES_OF_A_PATTERN +
	       exec->memory_bytes + exec->verdict_bytes + exec->points_bytes + exec->rows.size +
	       exec->heap.size + exec->picked.size + exec->plan.steps.size +
	       exec->plan.points.size + exec->qualifiers.size + exec->json.size;
}

/* Rows are made of series, so a larger history may need more of them. */
static uint64_t most_memory(const struct query *query)
{
	return MAX(ROWS_BYTES, 2 * query->recording->store->budget_bytes);
}

/* A streamed reply is never held whole, but all its points are. */
static bool check_limits(struct query *query, uint64_t reply_bytes, uint64_t points_bytes)
{
	struct execution *exec = &query->exec;

	if (exec->error.code)
		return false;
	if (exec->memory_bytes > most_memory(query))
		rpc_fail(&exec->error, RPC_LIMIT,
			 "the query has too many rows to work out in %s; group by fewer labels, or "
			 "narrow it with `where` or a shorter span",
			 format_size((double)most_memory(query)).text);
	else if (exec->max_reply_bytes == ANY_LENGTH && points_bytes > most_memory(query))
		rpc_fail(&exec->error, RPC_LIMIT,
			 "the query has too many points to work out in %s; ask for fewer rows with "
			 "`limit`, or for a larger `step`",
			 format_size((double)most_memory(query)).text);
	else if (MAX(reply_bytes, points_bytes) > exec->max_reply_bytes)
		rpc_fail(&exec->error, RPC_LIMIT,
			 "the reply would be larger than %s; ask for fewer rows with `limit`, or "
			 "for a larger `step`",
			 format_size((double)exec->max_reply_bytes).text);
	return !exec->error.code;
}

static bool read_rows(struct query *query)
{
	struct execution *exec = &query->exec;
	const struct plan *plan = &exec->plan;
	struct answer *answer = &exec->answer;
	bool finished = scan_steps(query, plan_step_count(plan), false);

	if (!check_limits(query, 0, 0) || !finished ||
	    check_zeros(query, exec->asked, &exec->error))
		return false;
	exec->place = (struct scan_place){ 0 };
	exec->extent = scan_extent(exec, 0, plan_step_count(plan));
	answer->start_ns = plan->start_ns;
	answer->end_ns = plan->end_ns;
	answer->step = plan->step;
	answer->covered = exec->extent.covered;
	answer->truncated = query->limit && query->limit < ROW_COUNT(&exec->rows);
	answer->row_count = answer->truncated ? query->limit : ROW_COUNT(&exec->rows);
	answer->points = BUFFER_ITEMS(&plan->points, struct answer_point);
	answer->point_count = BUFFER_COUNT(&plan->points, struct answer_point);
	return check_limits(query, 0, answer->row_count * answer->point_count * SHORTEST_POINT);
}

static bool close_point(struct query *query, const struct answer_point *point, struct extent extent)
{
	struct execution *exec = &query->exec;

	for (; exec->next_row < exec->answer.row_count; exec->next_row++) {
		struct row *row = ROW_AT(&exec->picked, exec->next_row);
		struct buffer *done = &row->points->done;
		size_t before = done->length;

		if (exec->effort < 0 || !check_limits(query, 0, exec->points_bytes))
			return false;

		struct figures figures = tally_figures(&row->points->tally, query->metric, extent,
						       query->over_bucket);

		if (exec->as_json)
			render_point(query, row, point, &figures);
		else
			*BUFFER_PUSH(done, struct figures) = figures;
		tally_clear(&row->points->tally);
		exec->points_bytes += done->length - before;
		exec->effort -=
			FIGURES_EFFORT + EFFORT_PER_BYTE_WRITTEN * (int64_t)(done->length - before);
	}
	exec->next_row = 0;
	return true;
}

static bool read_points(struct query *query)
{
	struct execution *exec = &query->exec;
	const struct plan *plan = &exec->plan;

	for (; exec->next_point < exec->answer.point_count; exec->next_point++) {
		struct answer_point *point =
			&BUFFER_ITEMS(&plan->points, struct answer_point)[exec->next_point];
		size_t end = exec->point_first_step;

		while (end < plan_step_count(plan) &&
		       plan_step(plan, end)->point == exec->next_point)
			end++;

		struct extent extent = scan_extent(exec, exec->point_first_step, end);

		point->covered = extent.covered;
		if (!scan_steps(query, end, true) || !close_point(query, point, extent))
			return false;
		exec->point_first_step = end;
	}
	return true;
}

static bool render(struct query *query)
{
	struct execution *exec = &query->exec;

	stop_reading(query);
	if (!exec->as_json)
		return true;
	if (!exec->json.length)
		render_head(query);
	for (; exec->next_row < exec->answer.row_count; exec->next_row++) {
		size_t before = exec->json.length;

		if (exec->effort < 0 || !check_limits(query, before, 0))
			return false;
		render_row(query, ROW_AT(&exec->picked, exec->next_row));
		exec->effort -= FIGURES_EFFORT +
				EFFORT_PER_BYTE_WRITTEN * (int64_t)(exec->json.length - before);
	}
	json_close_list(&exec->json);
	json_close_object(&exec->json);
	return check_limits(query, exec->json.length, 0);
}

bool query_work(struct query *query)
{
	static bool (*const phases[])(struct query *) = {
		[PHASE_SCAN] = read_rows,     [PHASE_ORDER] = rows_order, [PHASE_PICK] = rows_pick,
		[PHASE_POINTS] = read_points, [PHASE_RENDER] = render,
	};
	struct execution *exec = &query->exec;

	if (exec->phase == PHASE_IDLE)
		return false;
	exec->effort = PIECE_EFFORT;
	while (exec->phase != PHASE_DONE && phases[exec->phase](query))
		exec->phase++;
	if (exec->error.code) {
		stop_reading(query);
		exec->phase = PHASE_DONE;
	}
	return exec->phase != PHASE_DONE;
}

const struct answer *query_answer(struct query *query, struct rpc_error *error)
{
	struct execution *exec = &query->exec;

	if (exec->phase == PHASE_DONE && !exec->error.code)
		return &exec->answer;
	if (!exec->error.code) {
		rpc_fail(error, RPC_INTERNAL, "the query has not been run to its end");
		return NULL;
	}
	rpc_error_move(error, &exec->error);
	end_execution(query);
	return NULL;
}

void query_stream_json(struct query *query, struct buffer *result)
{
	if (query->exec.max_reply_bytes == ANY_LENGTH)
		json_move_written(result, &query->exec.json);
}

int query_take_json(struct query *query, struct buffer *result, struct rpc_error *error)
{
	if (!query_answer(query, error))
		return -1;
	if (result->data) {
		buffer_append(result, query->exec.json.data, query->exec.json.length);
	} else {
		*result = query->exec.json;
		query->exec.json = (struct buffer){ 0 };
	}
	/* A subscription's query lives on, and should hold nothing between ticks. */
	end_execution(query);
	return 0;
}

const char *query_row_label(const struct query *query, size_t row, size_t by)
{
	const char *value = ROW_AT(&query->exec.picked, row)->labels;

	while (by--)
		value += strlen(value) + 1;
	return value;
}

struct figures query_row(const struct query *query, size_t row)
{
	return tally_figures(&ROW_AT(&query->exec.picked, row)->tally, query->metric,
			     query->exec.extent, query->over_bucket);
}

struct figures query_point(const struct query *query, size_t row, size_t point)
{
	return BUFFER_ITEMS(&ROW_AT(&query->exec.picked, row)->points->done, struct figures)[point];
}
