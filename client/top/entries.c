// SPDX-License-Identifier: MIT
/* From the daemon's answers to each pane's entries. */
#include "client/lib/answer.h"
#include "client/lib/filter.h"
#include "client/lib/text.h"
#include "client/top/top.h"
#include "proto/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool has_stuck_call(const struct top *top, const char *label, const char *key)
{
	return find_by(json_field(top->stuck->result, "calls"), label, key);
}

/* An entry that is not `watched` has no figures, rather than zeros. */
static void add_entry(struct top *top, enum pane_id id, struct entry entry, bool watched)
{
	struct pane *pane = &top->panes[id];
	const char *label = pane_kinds[id].label;
	const cJSON *latency = pane->latency->result, *bytes = pane->bytes->result;
	const cJSON *row = row_with(latency, NULL, label, entry.key);
	const cJSON *bytes_row = row_with(bytes, NULL, label, entry.key);

	if (!strcasestr(entry.name, top->search))
		return;
	for (enum column_id column = COLUMN_RATE; column < COLUMN_COUNT; column++)
		entry.figures[column] = json_number(row, column_names[column]);
	if (!row && watched && was_measured(latency))
		entry.figures[COLUMN_RATE] = 0;
	if (bytes_row)
		entry.figures[COLUMN_BYTES] =
			json_number(bytes_row, "sum") / json_number(bytes, "covered");
	else if ((row || watched) && was_measured(bytes))
		entry.figures[COLUMN_BYTES] = 0;
	entry.points = json_field(row, "points");
	entry.stuck = has_stuck_call(top, label, entry.key);
	pane->entries = xreallocarray(pane->entries, pane->count + 1, sizeof(entry));
	pane->entries[pane->count++] = entry;
}

static void add_filesystems(struct top *top)
{
	const struct request *latency = top->panes[PANE_FILESYSTEMS].latency;
	const cJSON *filesystem;

	cJSON_ArrayForEach (filesystem, json_field(top->mounts->result, "filesystems")) {
		struct entry entry = {
			.key = json_text(filesystem, "fsid"),
			.name = json_text(filesystem, "mount"),
			.remark = cJSON_IsTrue(json_field(filesystem, "mounted")) ? NULL
										  : "unmounted",
		};

		if (filesystem_is_in_answer(filesystem, latency->result))
			add_entry(top, PANE_FILESYSTEMS, entry,
				  filesystem_was_watched(filesystem, latency->params,
							 latency->result));
	}
}

static void add_rows(struct top *top, enum pane_id id)
{
	const cJSON *row;

	cJSON_ArrayForEach (row, json_field(top->panes[id].latency->result, "rows")) {
		const char *name = row_label(row, pane_kinds[id].label);

		add_entry(top, id, (struct entry){ .key = name, .name = name }, true);
	}
}

static void add_idle_disks(struct top *top)
{
	const struct request *latency = top->panes[PANE_DISKS].latency;
	const cJSON *disk;

	cJSON_ArrayForEach (disk, json_field(top->mounts->result, "disks")) {
		const char *name = json_text(disk, "name");
		bool traced = cJSON_IsTrue(json_field(disk, "traced"));
		struct entry entry = { .key = name,
				       .name = name,
				       .remark = traced ? NULL : "untraced" };

		if (!row_with(latency->result, NULL, "disk", name) &&
		    disk_is_picked(top->mounts, latency->result, name))
			add_entry(top, PANE_DISKS, entry, traced);
	}
}

/* Stuck entries come first, and those without data last, whichever way the rest is sorted. */
static int compare_entries(const void *first, const void *second, void *context)
{
	const struct entry *a = first, *b = second;
	const struct top *top = context;
	double x = a->figures[top->sort], y = b->figures[top->sort];
	int order = top->sort == COLUMN_NAME ? strcmp(a->name, b->name) : (x < y) - (x > y);

	if (a->stuck != b->stuck)
		return b->stuck - a->stuck;
	if (!isnan(x) != !isnan(y))
		return isnan(x) ? 1 : -1;
	if (order)
		return top->reversed ? -order : order;
	order = strcmp(a->name, b->name);
	return order ? order : strcmp(a->key, b->key);
}

static void place_cursor(struct pane *pane)
{
	for (size_t i = 0; i < pane->count; i++)
		if (text_equal(pane->entries[i].key, pane->cursor_key))
			pane->cursor = i;
	if (pane->cursor >= pane->count)
		pane->cursor = pane->count ? pane->count - 1 : 0;
}

void top_arrange(struct top *top)
{
	for (enum pane_id id = 0; id < PANE_COUNT; id++) {
		struct pane *pane = &top->panes[id];

		pane->count = 0;
		if (!pane->latency || !pane->latency->result)
			continue;
		if (id == PANE_FILESYSTEMS)
			add_filesystems(top);
		else
			add_rows(top, id);
		if (id == PANE_DISKS)
			add_idle_disks(top);
		if (pane->count)
			qsort_r(pane->entries, pane->count, sizeof(struct entry), compare_entries,
				top);
		place_cursor(pane);
	}
}
