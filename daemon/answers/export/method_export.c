// SPDX-License-Identifier: MIT
/* The method `export`: the recording, a page at a time, for a program that keeps it in files. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/export/export.h"
#include "daemon/answers/query/span.h"
#include "proto/memory.h"

#define PIECE_EFFORT ((int64_t)NS_PER_MS)
/* A page ends after the step that takes it past one of these. */
#define PAGE_EFFORT (4 * PIECE_EFFORT)
#define USAGE_ENTRY_EFFORT 300
#define PAGE_BYTES (128 << 10)
#define PAGE_SECONDS 1200
/* A call can reach its log a tick after it ended, and counts can come just after an unmount. */
#define OVERLAP_NS (2 * (int64_t)NS_PER_SECOND)
/* A time that an answer gave, to the millisecond, must not bring in another step. */
#define TOLERANCE_NS ((int64_t)NS_PER_MS)
#define NO_LEVEL LEVEL_COUNT
#define NO_SECOND (-1)

struct order {
	size_t level;
	bool tail, describe, totals, redact;
	size_t most_calls;
	struct period period;
	int64_t second;   /* from the cursor */
	uint32_t digest;  /* of the state that the cursor's page had */
	uint64_t told_ns; /* when that was looked at */
};

static int parse_flag(const cJSON *params, const char *name, bool *flag, struct rpc_error *error)
{
	const cJSON *value = json_field(params, name);

	*flag = cJSON_IsTrue(value);
	if (value && !cJSON_IsBool(value))
		return rpc_fail(error, RPC_INVALID_PARAMS, "\"%s\" must be true or false", name);
	return 0;
}

static int parse_amounts(struct order *order, const struct request *request,
			 struct rpc_error *error)
{
	const cJSON *params = request->params;
	double step = json_field(params, "step") ? json_number(params, "step") : 120;
	double calls = json_field(params, "calls") ? json_number(params, "calls") : UINT32_MAX;

	while (order->level < NO_LEVEL &&
	       request->recording->store->levels[order->level].resolution != step)
		order->level++;
	if (order->level == NO_LEVEL && step != 0)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"step\" must be 1, 10, 120 or 3600, or 0 for no steps");
	if (!(calls >= 0) || calls != floor(calls))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"calls\" must be a whole number, 0 or more");
	order->most_calls = (size_t)fmin(calls, UINT32_MAX);
	return 0;
}

static int parse_cursor(struct order *order, const struct request *request, struct rpc_error *error)
{
	const char *instance = request->recording->origin.instance;
	const char *cursor = json_text(request->params, "after");
	const char *colon = cursor ? strchr(cursor, ':') : NULL;
	char *end = NULL;

	order->second = NO_SECOND;
	order->describe |= !cursor;
	if (!json_field(request->params, "after"))
		return 0;
	if (colon) {
		order->second = strtoll(colon + 1, &end, 10);
		if (*end == ':')
			order->digest = strtoul(end + 1, &end, 16);
		if (*end == ':')
			order->told_ns = strtoull(end + 1, &end, 16);
	}
	if (!colon || *end || order->second < 0)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"after\" must be the `cursor` of an earlier page, unchanged");
	if ((size_t)(colon - cursor) != strlen(instance) ||
	    memcmp(cursor, instance, colon - cursor) != 0) {
		order->second = 0;
		order->describe = true;
	}
	if (order->second > request->recording->store->now)
		return rpc_fail(error, RPC_INVALID_PARAMS, "\"after\" is ahead of the last tick");
	return 0;
}

static int parse(struct order *order, const struct request *request, struct rpc_error *error)
{
	const cJSON *params = request->params;
	struct span span;

	if (parse_flag(params, "tail", &order->tail, error) ||
	    parse_flag(params, "describe", &order->describe, error) ||
	    parse_flag(params, "totals", &order->totals, error) ||
	    parse_flag(params, "redact", &order->redact, error) ||
	    parse_amounts(order, request, error) || parse_cursor(order, request, error) ||
	    span_parse(&span, params, request->now, error))
		return -1;
	order->period.start_ns = json_field(params, "start") ? span.start_ns + TOLERANCE_NS : 0;
	order->period.end_ns = json_field(params, "end") ? span.end_ns - TOLERANCE_NS : STILL_GOING;
	return 0;
}

/* Without a cursor: the level's first step in the period, else the first that it has yet to get. */
static int64_t first_second(const struct store *store, const struct order *order)
{
	const struct level *level = &store->levels[order->level];

	for (size_t i = 0; i < level->count; i++)
		if ((int64_t)level_step(level, i)->end_ns > order->period.start_ns)
			return level_step(level, i)->start;
	return level->end;
}

static const struct step *step_after(const struct store *store, const struct order *order,
				     int64_t second, size_t *level)
{
	const struct step *step = NULL;

	for (*level = order->level; order->tail && *level < LEVEL_COUNT; --*level)
		if ((step = level_step_from(&store->levels[*level], second)))
			return step;
	/* What its own level has let go may still be in a coarser one. */
	for (*level = order->level; *level < LEVEL_COUNT; ++*level)
		if ((step = level_step_at(&store->levels[*level], second)))
			return step;
	/* Or in none. */
	for (size_t i = order->level; i < LEVEL_COUNT; i++) {
		const struct level *other = &store->levels[i];
		size_t index = level_find(other, second);

		if (index < other->count &&
		    (!step || level_step(other, index)->start < step->start)) {
			step = level_step(other, index);
			*level = i;
		}
	}
	return step;
}

/* All is settled at the call. Only the writing of its last step and of the totals goes on later. */
struct page {
	struct buffer records;
	struct step_encoder *unfinished[2];
	struct buffer last_records; /* which come after those */
	struct period period;
	int64_t second;
	size_t steps;
	bool more;
};

/* Frees the encoder once it is done. */
static bool is_written(struct step_encoder **encoder, struct buffer *out, int64_t *effort)
{
	if (*encoder && step_encoder_work(*encoder, out, effort))
		return false;
	step_encoder_free(*encoder);
	*encoder = NULL;
	return true;
}

static void fill_with_steps(struct page *page, const struct call_view *view,
			    const struct order *order)
{
	struct store *store = view->recording->store;
	int64_t usage_written_ns[USAGE_OF_COUNT] = { 0 };
	const struct step *step;
	int64_t first = 0, effort = PAGE_EFFORT;
	size_t level;

	if (page->second == NO_SECOND)
		page->second = first_second(store, order);
	while ((step = step_after(store, order, page->second, &level)) &&
	       (int64_t)step->start_ns < order->period.end_ns) {
		if (page->steps && (page->unfinished[0] || page->records.length > PAGE_BYTES ||
				    step->end - first > PAGE_SECONDS)) {
			page->more = true;
			return;
		}
		if (!page->steps++) {
			first = step->start;
			page->period.start_ns = (int64_t)step->start_ns;
		}
		effort -= USAGE_ENTRY_EFFORT *
			  (int64_t)export_usage(&page->records, view,
						period_from(step->start_ns, step->end_ns),
						usage_written_ns);
		page->unfinished[0] =
			step_encoder_new(store, step, store->levels[level].resolution);
		is_written(&page->unfinished[0], &page->records, &effort);
		page->period.start_ns = MIN(page->period.start_ns, (int64_t)step->start_ns);
		page->period.end_ns = (int64_t)step->end_ns;
		page->second = step->end;
	}
}

static void fill(struct page *page, const struct request *request, const struct order *order)
{
	struct store *store = request->recording->store;
	struct call_view view = { request->recording, .uid = request->uid, .gid = request->gid,
				  .redact = order->redact };

	page->second = order->second;
	page->period = (struct period){ (int64_t)store->now_ns, (int64_t)store->now_ns };
	if (order->level != NO_LEVEL)
		fill_with_steps(page, &view, order);
	else if (page->second == NO_SECOND)
		page->second = store->now;
	if (order->totals)
		page->unfinished[1] = step_encoder_new(store, &store->running, 0);
	if (page->steps)
		export_calls(
			&page->last_records, &view,
			(struct period){ page->period.start_ns - OVERLAP_NS, page->period.end_ns },
			order->most_calls);
	if (page->steps ? !page->more : order->level == NO_LEVEL)
		export_present(&page->last_records, &view);
}

static void put_list(struct buffer *out, const char *name, const struct buffer *items)
{
	json_open_list(out, name);
	if (items->length)
		json_put_written(out, NULL, items);
	json_close_list(out);
}

static void put_head(struct buffer *out, const struct request *request, const struct order *order,
		     const struct page *page)
{
	const struct origin *origin = &request->recording->origin;
	char cursor[72];

	snprintf(cursor, sizeof(cursor), "%s:%" PRId64 ":%08x:%" PRIx64, origin->instance,
		 page->second, order->digest, order->told_ns);
	json_open_object(out, "head");
	json_put_text(out, "instance", origin->instance);
	json_put_text(out, "boot", origin->boot);
	json_put_u64(out, "clock_ns", request->now.mono_ns);
	json_put_u64(out, "unix_ns",
		     (uint64_t)llround(request->now.unix_seconds * 1e6) * NS_PER_US);
	json_put_u64(out, "start_ns", page->period.start_ns);
	json_put_u64(out, "end_ns", page->period.end_ns);
	json_put_text(out, "cursor", cursor);
	json_put_bool(out, "redacted", order->redact || request->uid);
	json_close_object(out);
}

static int finish(void *state, struct buffer *out, struct rpc_error *error)
{
	struct page *page = state;
	int64_t effort = PIECE_EFFORT;

	if (!is_written(&page->unfinished[0], out, &effort) ||
	    !is_written(&page->unfinished[1], out, &effort))
		return 1;
	if (page->last_records.length)
		json_put_written(out, NULL, &page->last_records);
	json_close_list(out);
	json_close_object(out);
	return 0;
}

static size_t bytes(const void *state)
{
	const struct page *page = state;
	size_t sum = page->last_records.size;

	for (size_t i = 0; i < ARRAY_SIZE(page->unfinished); i++)
		sum += page->unfinished[i] ? step_encoder_bytes(page->unfinished[i]) : 0;
	return sum;
}

static void release(void *state)
{
	struct page *page = state;

	for (size_t i = 0; i < ARRAY_SIZE(page->unfinished); i++)
		step_encoder_free(page->unfinished[i]);
	buffer_release(&page->last_records);
	free(page);
}

static int call(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	struct buffer *out = &reply->result, state = { 0 };
	struct order order = { 0 };

	if (parse(&order, request, error))
		return -1;

	struct page *page = xcalloc(1, sizeof(*page));

	fill(page, request, &order);

	/* The state goes with steps, so a page without any can be dropped. */
	if (page->steps || order.level == NO_LEVEL) {
		int64_t start_ns = page->steps ? page->period.start_ns : order.period.start_ns;
		uint32_t digest =
			export_state(&state, request->recording,
				     (struct state_request){ start_ns - OVERLAP_NS,
							     order.describe ? 0 : order.told_ns,
							     request->now.mono_ns });

		if (order.describe)
			export_catalogue(&state, request->recording);
		else if (digest == order.digest)
			state.length = 0;
		order.digest = digest;
		order.told_ns = request->now.mono_ns;
	}
	json_open_object(out, NULL);
	json_put_u64(out, "format", FORMAT_VERSION);
	json_put_u64(out, "steps", page->steps);
	json_put_bool(out, "more", page->more);
	put_head(out, request, &order, page);
	put_list(out, "state", &state);
	json_open_list(out, "records");
	json_put_written(out, NULL, &page->records);
	buffer_release(&state);
	buffer_release(&page->records);
	reply->job = (struct job){ page, finish, release, bytes };
	return 0;
}

const struct method export_method = {
	.name = "export",
	.params = (const char *const[]){ "after", "step", "tail", "describe", "totals", "calls",
					 "start", "end", "redact", NULL },
	.call = call,
};
