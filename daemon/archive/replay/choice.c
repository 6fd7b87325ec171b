// SPDX-License-Identifier: MIT
/* Which files a replay reads. The hourly ones hold the others' time again, so one kind will do. */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/archive/replay/loading.h"

bool is_wanted(const struct loading *loading, const struct read_run *run, struct period own)
{
	return (run->is_last && own.end_ns >= run->run->own.end_ns) ||
	       (own.end_ns + run->run->shift_ns >= loading->replay->period.start_ns &&
		own.start_ns + run->run->shift_ns <= loading->replay->period.end_ns);
}

static int earliest_first(const void *left, const void *right)
{
	const struct period *a = left, *b = right;

	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static bool is_held(const struct read_run *run, struct period own)
{
	BUFFER_FOR_EACH (const struct period, held, &run->held)
		if (held->start_ns <= own.start_ns)
			own.start_ns = MAX(own.start_ns, held->end_ns);
	return period_is_empty(own);
}

static bool adds_nothing(const struct loading *loading, const struct read_run *run,
			 struct period own)
{
	struct period asked = period_shifted(loading->replay->period, -run->run->shift_ns);
	struct period last_moment = { run->run->own.end_ns - 1, run->run->own.end_ns };

	own = period_common(own, run->run->own);
	return !period_is_empty(own) && is_held(run, period_common(own, asked)) &&
	       is_held(run, period_common(own, last_moment));
}

static void note_hour(struct frame *frame, void *context)
{
	if (strcmp(frame->head.kind, "records") == 0)
		*BUFFER_PUSH((struct buffer *)context, struct period) =
			(struct period){ frame->head.start_ns, frame->head.end_ns };
}

/* An hourly file may lack hours, so it is read through. A damaged one stands in for nothing. */
static void note_held(struct loading *loading, struct read_run *run, const struct holding *holding)
{
	size_t before = run->held.length;

	if (!holding->hourly)
		*BUFFER_PUSH(&run->held, struct period) = holding->own;
	else if (source_read(loading->source, holding->file, note_hour, &run->held))
		run->held.length = before;
}

void holdings_choose(struct loading *loading, bool prefer_hourly)
{
	struct buffer wanted = { 0 };

	BUFFER_FOR_EACH (const struct holding, holding, &loading->source->holdings) {
		struct read_run *run = read_run_of(loading, holding->instance);

		if (!run || !is_wanted(loading, run, holding->own))
			continue;
		*BUFFER_PUSH(&wanted, struct choice) = (struct choice){ holding, run };
		if (holding->hourly == prefer_hourly)
			note_held(loading, run, holding);
	}
	BUFFER_FOR_EACH (struct read_run, run, &loading->runs)
		if (run->held.length)
			qsort(run->held.data, BUFFER_COUNT(&run->held, struct period),
			      sizeof(struct period), earliest_first);
	BUFFER_FOR_EACH (const struct choice, choice, &wanted)
		if (choice->holding->hourly == prefer_hourly ||
		    !adds_nothing(loading, choice->run, choice->holding->own))
			*BUFFER_PUSH(&loading->chosen, struct choice) = *choice;
		else
			loading->replay->abridged |= prefer_hourly;
	buffer_release(&wanted);
}
