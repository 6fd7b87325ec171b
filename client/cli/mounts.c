// SPDX-License-Identifier: MIT
/* iolens mounts */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/lib/answer.h"
#include "client/lib/ask.h"
#include "client/lib/format.h"
#include "client/lib/text.h"

#include <stdlib.h>

#define MOST_EVENTS_SHOWN 10

struct listing {
	struct view view;
	const cJSON *mounts;
	bool filtered, all;
};

static void add_disks(struct table *table, const cJSON *filesystem)
{
	const cJSON *disk, *step;
	char *text = NULL;

	cJSON_ArrayForEach (disk, json_field(filesystem, "disks")) {
		text_append(&text, "%s", text ? ", " : "");
		cJSON_ArrayForEach (step, json_field(disk, "via"))
			text_append(&text, "%s > ", step->valuestring);
		text_append(&text, "%s%s", json_text(disk, "name"),
			    cJSON_IsTrue(json_field(disk, "traced")) ? "" : " (untraced)");
	}
	table_text(table, text);
	free(text);
}

static void add_state(struct table *table, const cJSON *filesystem)
{
	const char *reason = json_text(filesystem, "reason");
	const char *hooks = json_text(filesystem, "hooks");

	if (!cJSON_IsTrue(json_field(filesystem, "mounted")))
		table_format(table, "unmounted at %s",
			     format_clock(json_number(filesystem, "unmounted_at")).text);
	else if (cJSON_IsTrue(json_field(filesystem, "monitored")))
		table_format(table, "since %s%s%s",
			     format_clock(json_number(filesystem, "monitored_since")).text,
			     hooks ? " by " : "", hooks ? hooks : "");
	else
		table_format(table, "no%s%s", reason ? ": " : "", reason ? reason : "");
}

static void add_filesystem(struct table *table, const cJSON *filesystem, bool csv)
{
	const char *mount = json_text(filesystem, "mount");
	const cJSON *point;

	table_text(table, mount);
	table_text(table, json_text(filesystem, "fstype"));
	table_text(table, json_text(filesystem, "device"));
	add_disks(table, filesystem);
	add_state(table, filesystem);
	cJSON_ArrayForEach (point, json_field(filesystem, "mount_points"))
		if (!csv && !text_equal(point->valuestring, mount))
			table_note(table, "  also at %s", point->valuestring);
	if (!csv && json_text(filesystem, "disks_missing"))
		table_note(table, "  a disk is missing: %s",
			   json_text(filesystem, "disks_missing"));
}

static void print_filesystems(struct listing *listing)
{
	bool csv = view_is_csv(&listing->view);
	struct table *table = table_new_as(csv);
	const cJSON *filesystem;
	int hidden = 0;

	view_heading(&listing->view, NULL, "Filesystems");
	table_columns(table, ALIGN_LEFT, "mount", "type", "device", "disks", "monitored", NULL);
	cJSON_ArrayForEach (filesystem, json_field(listing->mounts, "filesystems")) {
		if (listing->all || filesystem_holds_data(filesystem))
			add_filesystem(table, filesystem, csv);
		else
			hidden++;
	}
	table_finish(table, "None.");
	if (hidden && !csv)
		print_line(STYLE_DIM,
			   "%d more, such as /proc, are not monitored: --all lists them.", hidden);
}

static void print_disks(struct listing *listing)
{
	struct table *table = table_new();
	const cJSON *disk;

	view_heading(&listing->view, NULL, "Disks");
	table_columns(table, ALIGN_LEFT, "disk", "devnum", "model", "serial", "traced", NULL);
	cJSON_ArrayForEach (disk, json_field(listing->mounts, "disks")) {
		const char *reason = json_text(disk, "reason");

		table_text(table, json_text(disk, "name"));
		table_text(table, json_text(disk, "devnum"));
		table_text(table, json_text(disk, "model"));
		table_text(table, json_text(disk, "serial"));
		if (cJSON_IsTrue(json_field(disk, "traced")))
			table_text(table, "yes");
		else
			table_format(table, "no%s%s", reason ? ": " : "", reason ? reason : "");
	}
	table_finish(table, "None.");
}

static void print_events(struct listing *listing)
{
	const cJSON *events = json_field(listing->mounts, "events"), *event;
	int left = cJSON_GetArraySize(events);

	if (!left)
		return;
	struct table *table = table_new();

	view_heading(&listing->view, NULL, "Latest changes");
	table_columns(table, ALIGN_LEFT, "time", "event", "mount", "type", "device", NULL);
	cJSON_ArrayForEach (event, events) {
		if (left-- > MOST_EVENTS_SHOWN)
			continue;
		table_text(table, format_clock(json_number(event, "time")).text);
		table_text(table, json_text(event, "event"));
		table_text(table, json_text(event, "mount"));
		table_text(table, json_text(event, "fstype"));
		table_text(table, json_text(event, "device"));
	}
	table_finish(table, NULL);
}

static void print_listing(struct listing *listing)
{
	print_filesystems(listing);
	if (view_is_csv(&listing->view))
		return;
	if (!listing->filtered)
		print_disks(listing);
	print_events(listing);
}

static int run_mounts(struct invocation *invocation)
{
	cJSON *params = ask_params(invocation);
	struct listing listing = {
		.filtered = params->child,
		.all = invocation_option(invocation, "all") || json_field(params, "where"),
	};

	/* Those that have been unmounted are listed too. */
	if (listing.filtered)
		cJSON_AddStringToObject(params, "window", "total");
	view_init(&listing.view, invocation);

	const struct request *mounts = view_add(&listing.view, "mounts", "mounts", params);
	int status = view_ask(&listing.view, mounts);

	listing.mounts = mounts->result;
	if (!status && invocation->json)
		print_json(mounts->result);
	else if (!status)
		print_listing(&listing);
	return view_finish(&listing.view, status);
}

static const struct command_option options[] = {
	{ "all", NULL, "also list those like /proc, which hold no data on a device" },
	CSV_OPTION,
	{ 0 },
};

const struct command mounts_command = {
	.name = "mounts",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "List filesystems, the disks beneath them, and what is monitored",
	.examples = "  iolens mounts\n"
		    "  iolens mounts /var/lib/docker\n",
	.options = options,
	.takes = TAKES_ALL & ~TAKES_TIME,
	.run = run_mounts,
};
