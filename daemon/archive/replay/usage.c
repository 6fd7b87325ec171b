// SPDX-License-Identifier: MIT
/* The steps of `files` and `processes`: each second once, from the finest step that has it. */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/archive/replay/loading.h"

static void take_entry(struct usage_table *table, enum usage_of of, const struct read_run *run,
		       const cJSON *object)
{
	struct member_reading reading = { .shift_ns = run->run->shift_ns };
	struct usage_entry entry = { 0 };

	members_take(object, usage_members, &entry, reading);
	members_take(object, of == USAGE_OF_FILES ? file_members : process_members, &entry,
		     reading);
	entry.fsid = fsid_in_replay(run, entry.fsid);
	entry.cgroup = entry.cgroup ?: "";
	entry.app = entry.app ?: "";
	usage_add(table, &entry);
}

void usage_take(struct loading *loading, const struct read_run *run, enum usage_of of,
		const cJSON *record)
{
	struct period own = { whole_ns(json_field(record, "start_ns")),
			      whole_ns(json_field(record, "end_ns")) };
	const cJSON *object;

	if (period_is_empty(own))
		return;

	struct usage_step *step = usage_step_new();

	step->period = period_shifted(own, run->run->shift_ns);
	step->covered_ns =
		MIN(whole_ns(json_field(record, "measured_ns")), own.end_ns - own.start_ns);
	cJSON_ArrayForEach (object, json_field(record, "entries"))
		take_entry(&step->table, of, run, object);
	*BUFFER_PUSH(&loading->usage[of], struct usage_step *) = step;
	loading->bytes += sizeof(*step) + usage_bytes(&step->table);
}

static int compare(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

static int64_t named_in(const struct usage_step *step)
{
	int64_t named = 0;

	FOR_EACH_USAGE (entry, &step->table)
		named += entry->kind == USAGE_NAMED;
	return named;
}

/* A step comes before those within it. Of two copies, the one that hides less is within. */
static int outermost_first(const void *left, const void *right)
{
	const struct usage_step *a = *(struct usage_step *const *)left;
	const struct usage_step *b = *(struct usage_step *const *)right;

	return compare(a->period.start_ns, b->period.start_ns)
		       ?: compare(b->period.end_ns, a->period.end_ns)
			  ?: compare(named_in(a), named_in(b));
}

/* `chosen` has the steps after this one, the earliest last. */
static void offer(struct buffer *chosen, struct usage_step *step)
{
	struct usage_step **later = BUFFER_ITEMS(chosen, struct usage_step *);
	size_t count = BUFFER_COUNT(chosen, struct usage_step *), beyond = count;
	uint64_t covered_ns = 0;

	while (beyond && later[beyond - 1]->period.start_ns < step->period.end_ns)
		covered_ns += later[--beyond]->covered_ns;
	if (beyond < count && covered_ns >= step->covered_ns) {
		usage_step_release(step);
		return;
	}
	while (count > beyond)
		usage_step_release(later[--count]);
	chosen->length = count * sizeof(void *);
	*BUFFER_PUSH(chosen, struct usage_step *) = step;
}

void usage_build(struct loading *loading)
{
	for (enum usage_of of = 0; of < USAGE_OF_COUNT; of++) {
		struct usage_step **steps = BUFFER_ITEMS(&loading->usage[of], struct usage_step *);
		size_t count = BUFFER_COUNT(&loading->usage[of], struct usage_step *);
		struct buffer chosen = { 0 };

		if (count)
			qsort((void *)steps, count, sizeof(void *), outermost_first);
		while (count)
			offer(&chosen, steps[--count]);
		for (size_t i = BUFFER_COUNT(&chosen, struct usage_step *); i--;)
			usage_append(&loading->recording->usage[of],
				     BUFFER_ITEMS(&chosen, struct usage_step *)[i]);
		buffer_release(&chosen);
		buffer_release(&loading->usage[of]);
	}
}
