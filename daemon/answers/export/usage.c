// SPDX-License-Identifier: MIT
/* The heaviest files and processes, with only what the caller may see of them. */
#include <sys/param.h>

#include "daemon/answers/export/export.h"
#include "daemon/answers/usage/ranking.h"

static void put_step(struct buffer *out, const struct call_view *view, enum usage_of of,
		     const struct usage_step *step)
{
	struct usage_table shown = { 0 };

	FOR_EACH_USAGE (entry, &step->table) {
		struct usage_entry seen =
			view_sees_usage(view, entry) ? *entry : usage_hidden(entry);

		usage_add(&shown, &seen);
	}
	export_open_record(out, usage_of_words[of]);
	json_put_u64(out, "start_ns", step->period.start_ns);
	json_put_u64(out, "end_ns", step->period.end_ns);
	json_put_u64(out, "measured_ns", step->covered_ns);
	json_open_list(out, "entries");
	FOR_EACH_USAGE (entry, &shown) {
		json_open_object(out, NULL);
		members_put(out, usage_members, entry, 0);
		members_put(out, of == USAGE_OF_FILES ? file_members : process_members, entry, 0);
		json_close_object(out);
	}
	json_close_list(out);
	json_close_object(out);
	usage_clear(&shown);
}

size_t export_usage(struct buffer *out, const struct call_view *view, struct period period,
		    int64_t written_ns[USAGE_OF_COUNT])
{
	size_t entries = 0;

	for (enum usage_of of = 0; of < USAGE_OF_COUNT; of++) {
		struct period wanted = { MAX(period.start_ns, written_ns[of]), period.end_ns };
		size_t count;
		struct usage_step **steps =
			usage_steps_in(&view->recording->usage[of], wanted, &count);

		if (!count)
			continue;

		struct usage_step *sum =
			count == 1 ? usage_step_hold(*steps) : usage_steps_merge(steps, count, of);

		for (size_t i = 0; i < count; i++)
			entries += usage_count(&steps[i]->table);
		put_step(out, view, of, sum);
		written_ns[of] = sum->period.end_ns;
		usage_step_release(sum);
	}
	return entries;
}
