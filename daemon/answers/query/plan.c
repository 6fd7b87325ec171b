// SPDX-License-Identifier: MIT
#include "daemon/answers/query/plan.h"

#include <inttypes.h>
#include <sys/param.h>

#define SECOND ((int64_t)NS_PER_SECOND)
/* Answers give times to the millisecond, and one that is passed back must not widen the span. */
#define TIME_TOLERANCE ((int64_t)NS_PER_MS)
#define MAX_POINTS 100000

/* A span in the store's seconds, at one level's resolution. */
struct frame {
	int64_t from, to;
	size_t level;
	int64_t step;
	int64_t anchor; /* where the last point would end if it were whole */
};

static int64_t round_up(int64_t value, int64_t unit)
{
	return value + ((-value) % unit + unit) % unit;
}

static const struct step *oldest_step(const struct store *store)
{
	const struct step *oldest = NULL;

	for (size_t i = 0; i < LEVEL_COUNT; i++) {
		const struct level *level = &store->levels[i];

		if (level->count && (!oldest || level_step(level, 0)->start < oldest->start))
			oldest = level_step(level, 0);
	}
	return oldest ? oldest : &store->running;
}

/* For a second outside history, counted from a step that is in it. */
static int64_t time_of_second(const struct step *step, int64_t second)
{
	if (second == step->start)
		return (int64_t)step->start_ns;
	return (int64_t)step->end_ns - (step->end - second) * SECOND;
}

/* The shortest step around a time, or the second that would have been there. */
static struct step step_at(const struct store *store, int64_t time_ns)
{
	if (time_ns > (int64_t)store->now_ns)
		return (struct step){ .start = store->now, .end = store->now };
	for (size_t i = 0; i < LEVEL_COUNT; i++) {
		const struct level *level = &store->levels[i];
		size_t low = 0;

		for (size_t high = level->count; low < high;) {
			size_t middle = (low + high) / 2;

			if ((int64_t)level_step(level, middle)->end_ns < time_ns)
				low = middle + 1;
			else
				high = middle;
		}
		if (low < level->count && (int64_t)level_step(level, low)->start_ns < time_ns)
			return *level_step(level, low);
	}

	const struct step *oldest = oldest_step(store);
	int64_t end =
		MIN(oldest->end - ((int64_t)oldest->end_ns - time_ns) / SECOND, oldest->start);

	return (struct step){ .start = end - 1, .end = end };
}

/* The first second, from this one on, at which a step begins. */
static int64_t next_boundary(const struct store *store, int64_t second)
{
	int64_t boundary = store->now;

	for (size_t i = 0; i < LEVEL_COUNT; i++) {
		const struct level *level = &store->levels[i];
		size_t index = level_find(level, second);

		if (index < level->count) {
			const struct step *step = level_step(level, index);

			boundary = MIN(boundary, step->start >= second ? step->start : step->end);
		}
	}
	return boundary;
}

int64_t plan_time_of(const struct store *store, int64_t second)
{
	return (store->now ? store->origin_ns : (int64_t)store->start_ns) + second * SECOND;
}

int64_t plan_next_end(const struct store *store, int64_t after)
{
	int64_t start = next_boundary(store, after);

	for (size_t i = 0; i < LEVEL_COUNT; i++)
		if (level_step_from(&store->levels[i], start))
			return level_step_from(&store->levels[i], start)->end;
	return store->now;
}

static struct frame asked_frame(const struct store *store, const struct plan_request *request)
{
	const struct span *span = &request->span;
	struct frame frame = { .to = request->until };

	if (request->after != NO_CURSOR) {
		frame.from = next_boundary(store, request->after);
	} else if (span->trailing) {
		frame.from =
			frame.to - MAX(round_up(span->end_ns - span->start_ns, SECOND) / SECOND, 1);
	} else {
		frame.from = step_at(store, span->start_ns + TIME_TOLERANCE).start;
		frame.to = step_at(store, span->end_ns - TIME_TOLERANCE).end;
		frame.to = MAX(frame.to, MIN(frame.from + 1, store->now));
	}
	return frame;
}

static struct frame frame_at_level(const struct store *store, const struct plan_request *request,
				   struct frame frame, size_t level)
{
	int64_t resolution = store->levels[level].resolution;

	frame.level = level;
	frame.step = round_up(MAX(request->step, 1), resolution);
	frame.anchor = round_up(frame.to, resolution);
	if (request->step && request->after == NO_CURSOR && frame.from < frame.to) {
		frame.from = frame.anchor - round_up(frame.anchor - frame.from, frame.step);
		frame.to = MIN(frame.anchor, request->until);
	}
	return frame;
}

/* The finest level that reaches back far enough, and if it matters and can be had, with WHO. */
static struct frame choose_frame(const struct store *store, const struct plan_request *request)
{
	struct frame asked = asked_frame(store, request);
	int64_t oldest = oldest_step(store)->start;

	for (int with_who = request->wants_who && request->after == NO_CURSOR; with_who >= 0;
	     with_who--)
		for (size_t level = 0; level < LEVEL_COUNT; level++) {
			struct frame frame = frame_at_level(store, request, asked, level);

			if (level_horizon(&store->levels[level], with_who) <=
				    MAX(frame.from, oldest) &&
			    !level_has_hole(store, level, MAX(frame.from, oldest)))
				return frame;
		}
	return frame_at_level(store, request, asked, 0);
}

/* Counted back from the last point. */
static int64_t point_of(const struct frame *frame, int64_t second)
{
	return MAX(frame->anchor - second, 0) / frame->step;
}

static bool can_stand_in(const struct store *store, const struct plan_request *request,
			 const struct frame *frame, const struct step *step, size_t level)
{
	if (step->end > frame->to || request->wants_detail)
		return false;
	if (request->step && point_of(frame, step->start + 1) != point_of(frame, step->end))
		return false;
	while (!step->segments.who && level--)
		if (level_horizon(&store->levels[level], true) < step->end)
			return false;
	return true;
}

static const struct step *choose_step(const struct store *store, const struct plan_request *request,
				      const struct frame *frame, int64_t start)
{
	const struct step *chosen = NULL;

	for (size_t level = 0; level < LEVEL_COUNT; level++) {
		const struct step *step = level_step_from(&store->levels[level], start);

		if (!step)
			continue;

		bool brings_who = chosen && request->wants_who && request->after == NO_CURSOR &&
				  level <= frame->level && step->segments.who &&
				  !chosen->segments.who;

		if (!chosen || brings_who || can_stand_in(store, request, frame, step, level))
			chosen = step;
	}
	return chosen;
}

/* The start of the step that the frame begins in. */
static int64_t first_boundary(const struct store *store, const struct plan_request *request,
			      const struct frame *frame)
{
	int64_t from = MAX(frame->from, oldest_step(store)->start);

	for (size_t i = frame->level + 1; request->after == NO_CURSOR && i--;) {
		const struct level *level = &store->levels[i];
		size_t index = level_find(level, from);

		if (index < level->count)
			return level_step(level, index)->start;
	}
	return from;
}

static void add_step(struct plan *plan, const struct step *step)
{
	if (!plan->steps.length)
		plan->start_ns = (int64_t)step->start_ns;
	plan->end_ns = (int64_t)step->end_ns;
	plan->end = step->end;
	*BUFFER_PUSH(&plan->steps, struct planned_step) = (struct planned_step){ .step = *step };
}

static void add_point(struct plan *plan, int64_t end_ns)
{
	*BUFFER_PUSH(&plan->points, struct answer_point) =
		(struct answer_point){ .end_ns = (uint64_t)end_ns };
}

/* Before history there are points that cover nothing. Within a late tick there are none. */
static void add_points(struct plan *plan, const struct frame *frame, const struct step *oldest)
{
	int64_t empty_until = MIN(frame->to, oldest->start);

	for (int64_t point = point_of(frame, frame->from + 1); point >= 0; point--) {
		int64_t end = MIN(frame->anchor - point * frame->step, frame->to);

		if (end > empty_until)
			break;
		add_point(plan, time_of_second(oldest, end));
	}
	for (size_t i = 0; i < plan_step_count(plan); i++) {
		struct planned_step *planned = plan_step(plan, i);

		planned->point = BUFFER_COUNT(&plan->points, struct answer_point);
		if (i + 1 == plan_step_count(plan) ||
		    point_of(frame, planned[1].step.end) != point_of(frame, planned->step.end))
			add_point(plan, (int64_t)planned->step.end_ns);
	}
}

static void plan_total(struct plan *plan, const struct store *store)
{
	struct buffer steps = { 0 };

	running_steps(store, &steps);
	for (size_t i = 0; i < BUFFER_COUNT(&steps, struct step); i++)
		add_step(plan, &BUFFER_ITEMS(&steps, struct step)[i]);
	buffer_release(&steps);
	plan->step = 1;
}

int plan_make(struct plan *plan, const struct store *store, const struct plan_request *request,
	      struct rpc_error *error)
{
	if (request->span.total) {
		plan_total(plan, store);
		return 0;
	}

	struct frame frame = choose_frame(store, request);
	const struct step *oldest = oldest_step(store);

	if (request->step && point_of(&frame, frame.from + 1) >= MAX_POINTS)
		return rpc_fail(error, RPC_LIMIT,
				"that is %" PRId64 " points, and the limit is %d; ask for a larger "
				"`step` or a shorter span",
				point_of(&frame, frame.from + 1) + 1, MAX_POINTS);
	plan->step = frame.step;
	plan->gap = request->after == NO_CURSOR ? 0 : frame.from - request->after;
	plan->start_ns = plan->end_ns = (int64_t)store->now_ns;
	plan->end = MAX(frame.to, 0);
	if (frame.from >= frame.to)
		return 0;

	const struct step *step;

	for (int64_t second = first_boundary(store, request, &frame);
	     second < frame.to && (step = choose_step(store, request, &frame, second));
	     second = step->end)
		add_step(plan, step);
	if (frame.from < oldest->start)
		plan->start_ns = time_of_second(oldest, frame.from);
	if (frame.to <= oldest->start)
		plan->end_ns = time_of_second(oldest, frame.to);
	if (request->step)
		add_points(plan, &frame, oldest);
	return 0;
}

void plan_release(struct plan *plan)
{
	buffer_release(&plan->steps);
	buffer_release(&plan->points);
	*plan = (struct plan){ 0 };
}
