// SPDX-License-Identifier: MIT
#include "client/cli/why_follow.h"

#include "client/cli/calls.h"
#include "client/lib/ask.h"
#include "client/lib/format.h"
#include "client/lib/text.h"

#include <stdio.h>

/* clang-format off */
static const char *const csv_fields[] = {
	"time", "event", "id", "mount", "fstype", "device", "devnum", "fsid", "disk", "op",
	"cause", "root_cause", "since", "seen", "measured", "summary", NULL,
};
/* clang-format on */

static void print_end(const cJSON *event)
{
	const char *place = json_text(event, json_field(event, "mount") ? "mount" : "disk");
	const char *op = json_text(event, "op");
	double seen = json_number(event, "seen");

	print_text(STYLE_PLAIN, "%s%s%s (%s) ", op ? op : "", op ? " on " : "",
		   place ? place : "no known filesystem", json_text(event, "cause"));
	if (cJSON_IsTrue(json_field(event, "measured")))
		print_line(STYLE_PLAIN, "ended at %s, after %s.", format_clock(seen).text,
			   format_span(seen - json_number(event, "since")).text);
	else
		print_line(STYLE_WARNING, "has not been measured since %s, and may go on.",
			   format_clock(seen).text);
}

static void print_event(const struct view *view, const cJSON *event)
{
	const char *advice = json_text(json_field(event, "finding"), "advice");
	bool ends = text_equal(json_text(event, "event"), "end");

	if (view->invocation->json) {
		print_json(event);
		return;
	}
	if (view_is_csv(view)) {
		print_csv_row(csv_fields, event);
		return;
	}
	print_text(STYLE_DIM, "%s  ", format_clock(json_number(event, "time")).text);
	print_text(ends ? STYLE_PLAIN : STYLE_ALERT, "%-6s", json_text(event, "event"));
	print_text(STYLE_DIM, "  %s  ", json_text(event, "id"));
	if (ends)
		print_end(event);
	else
		print_line(STYLE_PLAIN, "%s%s%s", json_text(event, "summary"), advice ? " " : "",
			   advice ? advice : "");
}

static void print_start(const struct view *view)
{
	if (view_is_csv(view))
		print_csv_heading(csv_fields);
}

int follow_findings(struct view *view)
{
	const struct invocation *invocation = view->invocation;

	if (invocation->watch_ms || invocation_has_times(invocation))
		return usage_error(invocation,
				   "--follow tells of findings from now on, and does not "
				   "go with --window, --start, --end or --watch");

	/* This turns paths into mount points. */
	struct request *open = view_add(view, "findings", "findings", ask_params(invocation));

	view_check_names(view);

	int status = view_ask(view, open);

	return status ? status
		      : follow_topic(view, "findings", open->params, print_start, print_event);
}
