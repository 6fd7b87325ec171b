// SPDX-License-Identifier: MIT
/* Slow and stuck calls, each once, however many frames tell of it. */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/archive/replay/loading.h"
#include "proto/memory.h"

#define BYTES_PER_CALL 1000

struct sighting {
	struct call_record *record;
	uint64_t task; /* stands for the thread, also where that is hidden */
	int64_t clock_ns;
	bool of_last_run;
	uint64_t frame;
	uint64_t copy; /* requests that one thread submits together can be alike in every way */
};

/* A later version's causes must not go missing from the sum. */
static void fold_unknown_causes(struct call_record *call, const cJSON *causes)
{
	const cJSON *cause;

	cJSON_ArrayForEach (cause, causes)
		if (word_index(cause_names, cause->string, CAUSE_COUNT) == CAUSE_COUNT)
			call->cause_ns[CAUSE_OTHER] += whole_ns(cause);
}

static struct sighting take_call(const struct read_run *run, const cJSON *record, int64_t clock_ns)
{
	uint64_t task = whole_number(json_field(record, "task"));
	struct call_record call = { 0 };

	members_take(record, call_members, &call,
		     (struct member_reading){ .shift_ns = run->run->shift_ns });
	fold_unknown_causes(&call, json_field(record, "causes"));
	call.duration_ns = MIN(call.duration_ns, (uint64_t)LATEST_NS);
	call.call.fsid = fsid_in_replay(run, call.call.fsid);
	if (cJSON_IsTrue(json_field(record, "redacted"))) {
		call.call.uid = UID_HIDDEN;
		call.call.tid = task;
	}
	if (cJSON_IsTrue(json_field(record, "holder_redacted"))) {
		call.call.holder.uid = UID_HIDDEN;
		call.call.holder.pid = UINT32_MAX;
	}
	return (struct sighting){ call_record_copy(&call), task, clock_ns,
				  .of_last_run = run->is_last };
}

static void note_missing(struct call_log *log, const struct read_run *run, const cJSON *time)
{
	if (whole_ns(time))
		log->complete_after_ns =
			MAX((int64_t)log->complete_after_ns, whole_ns(time) + run->run->shift_ns);
}

void calls_take(struct loading *loading, const struct read_run *run, const cJSON *record,
		int64_t clock_ns)
{
	const char *kind = json_text(record, "kind");
	struct recording *recording = loading->recording;

	if (same_text(kind, "calls")) {
		note_missing(&recording->slow_calls, run,
			     json_field(record, "slow_complete_after_ns"));
		note_missing(&recording->stuck_calls.ended, run,
			     json_field(record, "stuck_complete_after_ns"));
	} else if (same_text(kind, "slow") || same_text(kind, "stuck")) {
		struct sighting sighting = take_call(run, record, clock_ns);

		sighting.frame = loading->frames;
		*BUFFER_PUSH(same_text(kind, "slow") ? &loading->slow : &loading->stuck,
			     struct sighting) = sighting;
		loading->bytes += BYTES_PER_CALL;
	}
}

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int by_call(const struct sighting *a, const struct sighting *b)
{
	int order = compare(a->record->end_ns - a->record->duration_ns,
			    b->record->end_ns - b->record->duration_ns);

	if (!order)
		order = compare(a->task, b->task);
	return order ? order : compare(a->copy, b->copy);
}

static int by_call_and_frame(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;
	int order = by_call(a, b);

	if (!order)
		order = compare(a->frame, b->frame);
	return order ? order : compare(a->record->end_ns, b->record->end_ns);
}

static void number_copies(struct sighting *all, size_t count)
{
	qsort(all, count, sizeof(*all), by_call_and_frame);
	for (size_t i = 1; i < count; i++) {
		struct sighting first = all[i - 1];

		first.copy = 0;
		if (first.frame == all[i].frame && !by_call(&first, &all[i]))
			all[i].copy = all[i - 1].copy + 1;
	}
}

/* A call's last sighting, and of those the one that hides least, comes last. */
static int by_call_and_worth(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;
	int order = by_call(a, b);

	if (!order)
		order = compare(a->record->end_ns, b->record->end_ns);
	if (!order)
		order = compare(a->record->ongoing, b->record->ongoing);
	return order ? order
		     : compare(a->record->call.uid != UID_HIDDEN,
			       b->record->call.uid != UID_HIDDEN);
}

static int by_end(const void *left, const void *right)
{
	const struct call_record *a = ((const struct sighting *)left)->record;
	const struct call_record *b = ((const struct sighting *)right)->record;

	return a->end_ns != b->end_ns ? compare(a->end_ns, b->end_ns)
				      : compare(a->call.tid, b->call.tid);
}

static void keep_each_once(struct buffer *sightings)
{
	struct sighting *all = BUFFER_ITEMS(sightings, struct sighting);
	size_t count = BUFFER_COUNT(sightings, struct sighting), kept = 0;

	if (!count)
		return;
	number_copies(all, count);
	qsort(all, count, sizeof(*all), by_call_and_worth);
	for (size_t i = 0; i < count; i++) {
		if (i + 1 < count && !by_call(&all[i], &all[i + 1])) {
			all[i + 1].clock_ns = MAX(all[i + 1].clock_ns, all[i].clock_ns);
			free(all[i].record);
		} else {
			all[kept++] = all[i];
		}
	}
	sightings->length = kept * sizeof(*all);
	qsort(all, kept, sizeof(*all), by_end);
}

static void build_stuck(struct loading *loading, const struct subject *present)
{
	struct stuck_list *list = &loading->recording->stuck_calls;

	list->now = xcalloc(BUFFER_COUNT(&loading->stuck, struct sighting) + 1,
			    sizeof(struct call_record *));
	BUFFER_FOR_EACH (struct sighting, sighting, &loading->stuck) {
		sighting->record->ongoing &=
			sighting->of_last_run && present && sighting->clock_ns >= present->clock_ns;
		if (sighting->record->ongoing) {
			list->now[list->now_count++] = sighting->record;
			continue;
		}
		sighting->record->left_out = 0;
		call_log_add(&list->ended, sighting->record);
		free(sighting->record);
	}
}

void calls_build(struct loading *loading)
{
	struct call_log *slow = &loading->recording->slow_calls;
	struct call_log *ended = &loading->recording->stuck_calls.ended;
	const struct subject *present = NULL;

	slow->keeps_all = ended->keeps_all = true;
	BUFFER_FOR_EACH (const struct read_run, run, &loading->runs) {
		uint64_t end_ns = run_period(run->run).end_ns;

		present = subject_of(run, ABOUT_PRESENT);
		/* A lost frame may have held calls though its seconds are in other steps. */
		if (run->damaged) {
			slow->complete_after_ns = MAX(slow->complete_after_ns, end_ns);
			ended->complete_after_ns = MAX(ended->complete_after_ns, end_ns);
		}
	}
	keep_each_once(&loading->slow);
	keep_each_once(&loading->stuck);
	BUFFER_FOR_EACH (struct sighting, sighting, &loading->slow) {
		call_log_add(slow, sighting->record);
		free(sighting->record);
	}
	build_stuck(loading, present);
	buffer_release(&loading->slow);
	buffer_release(&loading->stuck);
}
