// SPDX-License-Identifier: MIT
#include "daemon/helper/verdicts.h"

#include <math.h>

#include "daemon/answers/fields.h"
#include "daemon/answers/query/span.h"

/* The hours past this are left out, like those without a verdict, and the caller asks `why`. */
#define MOST_BYTES (16 << 20)

struct listing {
	const struct source *source;
	struct period period;
	struct buffer *out;
	int64_t listed_ns; /* a recorder that was killed may have written an hour twice */
};

/* Its times are by the wall clock of then, which may have been set since. */
static void put_finding(struct buffer *out, const cJSON *finding, double shift)
{
	static const char *const times[] = { "since", "start", "end", NULL };
	const cJSON *member;

	json_open_object(out, NULL);
	cJSON_ArrayForEach (member, finding)
		if (word_index(times, member->string, UINT32_MAX) == UINT32_MAX)
			json_put_tree(out, member->string, member);
		else
			json_put_time(out, member->string,
				      json_number(finding, member->string) + shift);
	json_close_object(out);
}

static bool is_finding(const cJSON *finding)
{
	return isfinite(json_number(finding, "since") + json_number(finding, "start") +
			json_number(finding, "end"));
}

static void put_hour(struct frame *frame, void *context)
{
	struct listing *listing = context;
	const struct source *source = listing->source;
	const struct run *run = source_run(source, frame->head.instance);
	struct buffer *out = listing->out;

	if (!run || strcmp(frame->head.kind, "verdict") != 0 || out->length > MOST_BYTES)
		return;

	struct period own = { frame->head.start_ns, frame->head.end_ns };
	struct period hour = period_shifted(own, run->shift_ns);
	double shift = (double)(run->shift_ns + source->offset_ns - frame->head.offset_ns) / 1e9;

	if (hour.start_ns < listing->listed_ns || !periods_overlap(hour, listing->period))
		return;

	cJSON *record = frame_next_record(frame);
	const cJSON *finding;

	if (cJSON_IsArray(json_field(record, "findings"))) {
		listing->listed_ns = hour.end_ns;
		json_open_object(out, NULL);
		json_put_period(out, hour, source_end(source));
		json_put_bool(out, "truncated", cJSON_IsTrue(json_field(record, "truncated")));
		json_open_list(out, "findings");
		cJSON_ArrayForEach (finding, json_field(record, "findings"))
			if (is_finding(finding))
				put_finding(out, finding, shift);
		json_close_list(out);
		json_close_object(out);
	}
	cJSON_Delete(record);
}

int verdicts_put(struct source *source, const cJSON *params, struct buffer *out,
		 struct rpc_error *error)
{
	struct span span;

	if (span_parse(&span, params, source_end(source), error))
		return -1;

	struct listing listing = { source, span_period(span), out, INT64_MIN };

	json_open_object(out, NULL);
	json_open_list(out, "hours");
	BUFFER_FOR_EACH (const struct holding, holding, &source->holdings) {
		const struct run *run = source_run(source, holding->instance);

		if (run && holding->hourly &&
		    periods_overlap(period_shifted(holding->own, run->shift_ns), listing.period))
			source_read(source, holding->file, put_hour, &listing);
	}
	json_close_list(out);
	json_close_object(out);
	return 0;
}
