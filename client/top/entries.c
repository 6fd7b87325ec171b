// SPDX-License-Identifier: MIT
/* From the daemon's answers to each pane's entries. */
#include "client/lib/answer.h"
#include "client/lib/filter.h"
#include "client/lib/heavy_text.h"
#include "client/lib/text.h"
#include "client/top/top.h"
#include "proto/label.h"
#include "proto/memory.h"
#include "proto/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_OWNERS 2
#define LEAST_OWNER_SHARE 0.05

static const cJSON *result_of(const struct request *request)
{
	return request ? request->result : NULL;
}

static bool search_has(const struct top *top, const char *name)
{
	return strcasestr(name, top->question.search);
}

/* Takes the key and the name. NULL when the search leaves it out. */
static struct entry *add_entry(struct top *top, enum pane_id id, char *key, char *name)
{
	struct pane *pane = &top->panes[id];

	if (!search_has(top, name) && !(top->figures->is_narrowed && id != PANE_FILESYSTEMS)) {
		free(key);
		free(name);
		return NULL;
	}
	pane->entries = xreallocarray(pane->entries, pane->count + 1, sizeof(struct entry));

	struct entry *entry = &pane->entries[pane->count++];

	*entry = (struct entry){ key, .name = name };
	for (enum column_id column = 0; column < COLUMN_COUNT; column++)
		entry->figures[column] = NAN;
	return entry;
}

static void add_latency(struct entry *entry, const cJSON *result, const cJSON *labels)
{
	double *figures = entry->figures;

	figures[COLUMN_RATE] = figures[COLUMN_WAITED] = 0;
	for (const cJSON *row = NULL; (row = next_row_like(result, labels, row));) {
		figures[COLUMN_RATE] += json_number(row, "rate");
		figures[COLUMN_WAITED] += json_number(row, "sum");
		figures[COLUMN_MAX] = fmax(figures[COLUMN_MAX], json_number(row, "max"));
		if (isnan(json_number(row, "p99")) ||
		    json_number(row, "p99") <= figures[COLUMN_P99])
			continue;
		figures[COLUMN_P99] = json_number(row, "p99");
		entry->op = row_label(row, "op");
		entry->points = json_field(row, "points");
	}
}

static double bytes_of(const struct request *bytes, const cJSON *labels, const char *op)
{
	if (!result_of(bytes) || !filter_accepts(bytes->params, "op", op))
		return NAN;
	return amount_with(bytes->result, labels, "op", op, "sum") /
	       json_number(bytes->result, "covered");
}

static void add_disk_figures(struct entry *entry, const struct pane_answers *answers,
			     const cJSON *labels)
{
	const cJSON *owners = result_of(answers->owners), *row = NULL;
	double bytes = 0, covered = json_number(answers->rows->result, "covered");
	double busy =
		amount_with(result_of(answers->busy), labels, NULL, NULL, "rate") / NS_PER_SECOND;

	/* Little's law. */
	entry->figures[COLUMN_QUEUE] = entry->figures[COLUMN_WAITED] / NS_PER_SECOND / covered;
	entry->figures[COLUMN_BUSY] = busy > 1 ? 1 : busy;
	while ((row = next_row_like(result_of(answers->bytes), labels, row)))
		bytes += json_number(row, "sum");
	for (int i = 0; i < MOST_OWNERS && (row = next_row_like(owners, labels, row)); i++) {
		double share = json_number(row, "sum") / bytes;

		if (*row_label(row, "app") && share >= LEAST_OWNER_SHARE)
			text_append(&entry->owners, "%s%.0f%% %s", i ? ", " : "",
				    100 * fmin(share, 1), row_label(row, "app"));
	}
}

/* One that is not `watched` has no figures, rather than zeros. */
static struct entry *add_queried(struct top *top, enum pane_id id, const char *key,
				 const char *name, bool watched)
{
	const struct pane_answers *answers = &top->figures->panes[id];
	const char *label = pane_kinds[id].label;
	struct entry *entry = add_entry(top, id, xstrdup(key), xstrdup(name));

	if (!entry)
		return NULL;
	cJSON *labels = cJSON_CreateObject();

	cJSON_AddStringToObject(labels, label, key);
	if (next_row_like(answers->rows->result, labels, NULL) ||
	    (watched && was_measured(answers->rows->result))) {
		add_latency(entry, answers->rows->result, labels);
		entry->figures[COLUMN_READ] = bytes_of(answers->bytes, labels, "read");
		entry->figures[COLUMN_WRITE] = bytes_of(answers->bytes, labels, "write");
		if (id == PANE_DISKS)
			add_disk_figures(entry, answers, labels);
	}
	entry->stuck = find_by(json_field(top->figures->stuck->result, "calls"), label, key);
	cJSON_Delete(labels);
	return entry;
}

static void add_filesystems(struct top *top)
{
	const struct request *latency = top->figures->panes[PANE_FILESYSTEMS].rows;
	const cJSON *filesystem;

	cJSON_ArrayForEach (filesystem, json_field(top->figures->mounts->result, "filesystems")) {
		if (!filesystem_is_in_answer(filesystem, latency->result))
			continue;
		struct entry *entry = add_queried(
			top, PANE_FILESYSTEMS, json_text(filesystem, "fsid"),
			json_text(filesystem, "mount"),
			filesystem_was_watched(filesystem, latency->params, latency->result));

		if (entry && !cJSON_IsTrue(json_field(filesystem, "mounted")))
			entry->remark = "unmounted";
	}
}

static bool disk_is_wanted(const struct top *top, const char *disk)
{
	const struct answers *answers = top->figures;
	const cJSON *filesystem;

	if (!answers->is_narrowed)
		return disk_is_picked(answers->mounts, answers->panes[PANE_DISKS].rows->result,
				      disk);
	cJSON_ArrayForEach (filesystem, json_field(answers->mounts->result, "filesystems"))
		if (search_has(top, json_text(filesystem, "mount")) &&
		    find_by(json_field(filesystem, "disks"), "name", disk))
			return true;
	return false;
}

static void add_rows(struct top *top, enum pane_id id)
{
	const cJSON *result = top->figures->panes[id].rows->result, *row;
	const char *label = pane_kinds[id].label;

	cJSON_ArrayForEach (row, json_field(result, "rows")) {
		const char *name = row_label(row, label);

		if (row == row_with(result, NULL, label, name) &&
		    (id != PANE_DISKS || disk_is_wanted(top, name)))
			add_queried(top, id, name, name, true);
	}
}

static void add_idle_disks(struct top *top)
{
	const cJSON *result = top->figures->panes[PANE_DISKS].rows->result, *disk;

	cJSON_ArrayForEach (disk, json_field(top->figures->mounts->result, "disks")) {
		const char *name = json_text(disk, "name");
		bool traced = cJSON_IsTrue(json_field(disk, "traced"));

		if (row_with(result, NULL, "disk", name) || !disk_is_wanted(top, name))
			continue;
		struct entry *entry = add_queried(top, PANE_DISKS, name, name, traced);

		if (entry && !traced)
			entry->remark = "untraced";
	}
}

static struct entry *add_process(struct top *top, const cJSON *row)
{
	const char *pid = json_field(row, "pid") ? json_number_text(json_field(row, "pid")) : NULL;
	char *command = process_command(row);
	char *name = xasprintf("%s%s%s", pid ? pid : "", pid ? " " : "", command);

	free(command);
	return add_entry(top, PANE_PROCESSES, pid ? xstrdup(pid) : NULL, name);
}

static struct entry *add_file(struct top *top, const cJSON *row)
{
	const char *path = json_text(row, "path");
	struct entry *entry = add_entry(
		top, PANE_FILES, path && *path == '/' ? xstrdup(path) : NULL, file_name(row));

	if (entry && json_text(row, "app"))
		entry->owners = xstrdup(json_text(row, "app"));
	return entry;
}

static void add_listed(struct top *top, enum pane_id id)
{
	const cJSON *result = top->figures->panes[id].rows->result, *row;
	double covered = json_number(result, "covered");

	cJSON_ArrayForEach (row, json_field(result, pane_kinds[id].method)) {
		struct entry *entry = id == PANE_FILES ? add_file(top, row) : add_process(top, row);

		if (!entry)
			continue;
		entry->is_rest = text_equal(json_text(row, "kind"), "other");
		entry->figures[COLUMN_RATE] = json_number(row, "calls") / covered;
		entry->figures[COLUMN_READ] = json_number(row, "read_bytes") / covered;
		entry->figures[COLUMN_WRITE] = json_number(row, "write_bytes") / covered;
		entry->figures[COLUMN_WAITED] = json_number(row, "time");
		if (json_number(row, "calls") > 0)
			entry->figures[COLUMN_MAX] = json_number(row, "longest");
	}
}

enum column_id pane_order(const struct top *top, enum pane_id id)
{
	return pane_kinds[id].method && top->question.sort == COLUMN_P99 ? COLUMN_WAITED
									 : top->question.sort;
}

struct order {
	enum column_id column;
	bool reversed;
};

/* Stuck entries come first, and those without data last, whichever way the rest is sorted. */
static int compare_entries(const void *first, const void *second, void *context)
{
	const struct entry *a = first, *b = second;
	const struct order *by = context;
	double x = a->figures[by->column], y = b->figures[by->column];
	int order = by->column == COLUMN_NAME ? strcmp(a->name, b->name) : (x < y) - (x > y);

	if (a->stuck != b->stuck)
		return b->stuck - a->stuck;
	if (a->is_rest != b->is_rest)
		return a->is_rest - b->is_rest;
	if (!isnan(x) != !isnan(y))
		return isnan(x) ? 1 : -1;
	if (order)
		return by->reversed ? -order : order;
	order = strcmp(a->name, b->name);
	return order || !a->key || !b->key ? order : strcmp(a->key, b->key);
}

static void place_cursor(struct pane *pane)
{
	for (size_t i = 0; i < pane->count; i++)
		if (text_equal(pane->entries[i].key, pane->cursor_key))
			pane->cursor = i;
	if (pane->cursor >= pane->count)
		pane->cursor = pane->count ? pane->count - 1 : 0;
}

void pane_clear(struct pane *pane)
{
	for (size_t i = 0; i < pane->count; i++) {
		free(pane->entries[i].key);
		free(pane->entries[i].name);
		free(pane->entries[i].owners);
	}
	free(pane->entries);
	pane->entries = NULL;
	pane->count = 0;
}

void top_arrange(struct top *top)
{
	for (enum pane_id id = 0; id < PANE_COUNT; id++) {
		struct pane *pane = &top->panes[id];

		pane_clear(pane);
		if (!top->figures || !result_of(top->figures->panes[id].rows))
			continue;
		if (id == PANE_FILESYSTEMS)
			add_filesystems(top);
		else if (pane_kinds[id].method)
			add_listed(top, id);
		else
			add_rows(top, id);
		if (id == PANE_DISKS)
			add_idle_disks(top);
		if (pane->count)
			qsort_r(pane->entries, pane->count, sizeof(struct entry), compare_entries,
				&(struct order){ pane_order(top, id), top->reversed });
		place_cursor(pane);
	}
}
