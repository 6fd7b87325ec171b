// SPDX-License-Identifier: MIT
/* Which seconds deserve detail. */
#include <math.h>
#include <stdlib.h>

#include "daemon/archive/record/recorder.h"
#include "proto/memory.h"

/* Windows overlap, so that a finding is not missed for lying across two. */
#define OVERLAP_SECONDS 60
#define FIRST_WINDOW_SECONDS 600
#define LONGEST_WINDOW_SECONDS 3600
#define MARGIN_BEFORE_SECONDS 60
#define MARGIN_AFTER_SECONDS 30
/* Of trouble that lasts, the beginning and the end are kept in detail. */
#define LASTING_SECONDS 600

/*
 * Detail takes some forty times the room of coarse steps. On a host that always has findings it is
 * rationed, and past the ration goes only to one that is much worse than those that had it lately.
 */
#define RATION_SECONDS 1800
#define RATION_REGAINED_A_SECOND (1.0 / 60)
#define MUCH_WORSE 2
#define WORST_HALF_LIFE_SECONDS 3600

/* A finding that ends within what was `wanted` before this look has been seen before. */
static void want_detail(struct recorder *recorder, const cJSON *finding, struct place wanted)
{
	struct detail_plan *plan = &recorder->detail;
	double start = json_number(finding, "start"), delay = json_number(finding, "delay");
	double beyond = json_number(finding, "end") + MARGIN_AFTER_SECONDS - recorder->latest_unix;
	bool lasts = cJSON_IsTrue(json_field(finding, "ongoing")) &&
		     start - json_number(finding, "since") > LASTING_SECONDS;
	bool much_worse = delay > MUCH_WORSE * plan->worst_delay;
	struct place until = recorder->latest;

	if (!isfinite(start) || !isfinite(beyond))
		return;
	until.ns = (uint64_t)fmax(0, (double)until.ns + round(beyond) * 1e9);
	if (has_reached(wanted, until))
		return;
	plan->worst_delay = fmax(plan->worst_delay, delay);
	if ((lasts || plan->spent_seconds > RATION_SECONDS) && !much_worse)
		return;
	if (!has_reached(plan->until, until))
		plan->until = until;
	plan->from = fmin(plan->from > 0 ? plan->from : INFINITY, start - MARGIN_BEFORE_SECONDS);
}

static void let_time_pass(struct detail_plan *plan, double seconds)
{
	plan->spent_seconds = fmax(0, plan->spent_seconds - seconds * RATION_REGAINED_A_SECOND);
	plan->worst_delay *= exp2(-seconds / WORST_HALF_LIFE_SECONDS);
}

void findings_look(struct recorder *recorder)
{
	struct detail_plan *plan = &recorder->detail;
	double seconds = has_reached(recorder->latest, plan->examined)
				 ? (double)(recorder->latest.ns - plan->examined.ns) / 1e9
				 : FIRST_WINDOW_SECONDS;
	char *params = xasprintf("{\"window\":%.0f,\"redact\":true}",
				 fmin(seconds + OVERLAP_SECONDS, LONGEST_WINDOW_SECONDS));
	char *problem = NULL;
	cJSON *answer = link_call(&recorder->link, "why", params, &problem);
	struct place wanted = plan->until;
	const cJSON *finding;

	/* `why` refuses a window in which nothing was measured, and that has no findings. */
	if (recorder->link.connected) {
		plan->examined = recorder->latest;
		let_time_pass(plan, seconds);
	}
	cJSON_ArrayForEach (finding, json_field(answer, "findings"))
		want_detail(recorder, finding, wanted);
	cJSON_Delete(answer);
	free(problem);
	free(params);
}
