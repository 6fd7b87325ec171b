// SPDX-License-Identifier: MIT
#include "daemon/answers/usage/ranking.h"

#include <stdlib.h>

#include "proto/memory.h"

bool view_sees_usage(const struct call_view *view, const struct usage_entry *entry)
{
	return view_sees(view, &(struct call_identity){ .uid = entry->uid,
							.inspector_gid = entry->inspector_gid });
}

static bool narrows_filesystems(const struct filter *filter)
{
	for (enum label_id label = LABEL_MOUNT; label < LABEL_OWN; label++)
		if (filter_uses(filter, label))
			return true;
	return false;
}

/* A process's CPU time and its bytes at the disk are on no filesystem, and go with any. */
static bool is_on_picked_filesystem(const struct ranking *ranking, const struct usage_entry *entry)
{
	return (ranking->of == USAGE_OF_PROCESSES && !entry->fsid) ||
	       filter_keeps_total(ranking->view.filter,
				  &(struct series_key){ .fsid = entry->fsid });
}

static bool names(const struct call_subject *subject, enum subject_label label)
{
	return subject->patterns[label][0].length || subject->patterns[label][1].length;
}

/* Of what was folded only the directory may be known, which stands for any file in it. */
static enum subject_verdict judge_folded(struct ranking *ranking, const char *directory)
{
	const struct call_subject *subject = &ranking->view.subject;
	char *path = directory ? xasprintf("%s/", strcmp(directory, "/") ? directory : "") : NULL;
	enum subject_verdict verdict = call_subject_judge(subject, 0, path, &ranking->steps);

	free(path);
	return names(subject, SUBJECT_FILE) ? SUBJECT_UNDECIDED : verdict;
}

static enum subject_verdict judge_subject(struct ranking *ranking, const struct usage_entry *entry)
{
	const struct call_subject *subject = &ranking->view.subject;

	if (!call_subject_is_used(subject))
		return SUBJECT_KEPT;
	if (ranking->of == USAGE_OF_PROCESSES)
		return call_subject_judge(subject, (uint32_t)entry->number, NULL, &ranking->steps);
	if (entry->kind == USAGE_OTHER)
		return judge_folded(ranking, entry->name);
	return call_subject_judge(subject, entry->part, entry->name, &ranking->steps);
}

static enum subject_verdict judge(struct ranking *ranking, const struct usage_entry *entry)
{
	const struct filter *filter = ranking->view.filter;
	struct series_key key = { .fsid = entry->fsid, .cgroup = entry->cgroup, .app = entry->app };
	bool who_is_lost = same_text(entry->app, LABEL_OTHER) && filter_uses_who(filter);

	if (!who_is_lost && !filter_may_keep(filter, &key))
		return SUBJECT_LEFT_OUT;

	enum subject_verdict verdict = judge_subject(ranking, entry);

	return who_is_lost && verdict == SUBJECT_KEPT ? SUBJECT_UNDECIDED : verdict;
}

/* A directory's row is kept as what was folded in it is. */
static void add_to_directory(struct ranking *ranking, struct usage_entry entry)
{
	char *directory = entry.kind == USAGE_NAMED ? usage_directory_of(entry.name) : NULL;

	if (entry.kind == USAGE_NAMED)
		entry = (struct usage_entry){ .kind = USAGE_OTHER,
					      .fsid = entry.fsid,
					      .part = entry.part,
					      .cgroup = entry.cgroup,
					      .app = entry.app,
					      .name = directory,
					      .figures = entry.figures };
	if (entry.kind == USAGE_OTHER && !entry.name)
		usage_figures_add(&ranking->max_error, &entry.figures);
	usage_add(&ranking->picked, &entry);
	free(directory);
}

/* A file is as deleted when someone else did that. */
static void add_marks(struct ranking *ranking, const struct usage_entry *entry)
{
	if (ranking->of != USAGE_OF_FILES || ranking->by_directory || entry->kind != USAGE_NAMED ||
	    !(entry->gone || entry->renamed))
		return;
	usage_add(&ranking->picked, &(struct usage_entry){ .kind = USAGE_NAMED,
							   .fsid = entry->fsid,
							   .number = entry->number,
							   .lifetime = entry->lifetime,
							   .cgroup = "",
							   .app = "",
							   .gone = entry->gone,
							   .renamed = entry->renamed });
}

static void add_entry(struct ranking *ranking, const struct usage_entry *stored)
{
	bool is_shown = view_sees_usage(&ranking->view, stored);
	struct usage_entry entry = is_shown ? *stored : usage_hidden(stored);

	if (entry.kind == USAGE_ERROR) {
		if (!ranking->by_directory)
			usage_figures_add(&ranking->max_error, &entry.figures);
		return;
	}
	if (ranking->of == USAGE_OF_PROCESSES && !entry.fsid &&
	    narrows_filesystems(ranking->view.filter)) {
		/* These waits were on no known filesystem. */
		entry.figures.of[USAGE_BLOCKED] = 0;
		memset(entry.figures.blocked_ns, 0, sizeof(entry.figures.blocked_ns));
	}

	enum subject_verdict verdict = judge(ranking, &entry);
	bool has_lost_thread = ranking->by_thread && !entry.part && verdict == SUBJECT_KEPT;
	bool is_row_part =
		entry.kind == USAGE_NAMED || (entry.kind == USAGE_OTHER && ranking->by_directory);

	if (is_row_part && (verdict == SUBJECT_UNDECIDED || has_lost_thread))
		usage_figures_add(&ranking->max_error, &entry.figures);
	if (verdict == SUBJECT_UNDECIDED)
		usage_figures_add(&ranking->undecided, &entry.figures);
	if (verdict != SUBJECT_KEPT || !is_shown)
		add_marks(ranking, stored);
	if (verdict == SUBJECT_KEPT && ranking->by_directory)
		add_to_directory(ranking, entry);
	else if (verdict == SUBJECT_KEPT)
		usage_add(&ranking->picked, &entry);
}

void ranking_add_step(struct ranking *ranking, const struct usage_step *step)
{
	FOR_EACH_USAGE (entry, &step->table)
		if (is_on_picked_filesystem(ranking, entry))
			add_entry(ranking, entry);
}

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int by_who(const struct usage_entry *a, const struct usage_entry *b)
{
	return strcmp(a->app, b->app) ?: strcmp(a->cgroup, b->cgroup);
}

static int by_part(const struct usage_entry *a, const struct usage_entry *b)
{
	return compare(a->part, b->part);
}

static int by_row(const struct usage_entry *a, const struct usage_entry *b,
		  const struct ranking *ranking)
{
	int order = compare(a->kind, b->kind)
			    ?: compare(a->number, b->number) ?: compare(a->lifetime, b->lifetime);

	if (!order && ranking->of == USAGE_OF_FILES)
		order = compare(a->fsid, b->fsid);
	if (order)
		return order;
	if (a->kind == USAGE_NAMED)
		return ranking->by_thread ? by_part(a, b) : 0;
	if (a->kind == USAGE_OTHER && ranking->by_directory)
		return strcmp(a->name ?: "", b->name ?: "");
	return by_who(a, b);
}

static int by_row_and_who(const void *left, const void *right, void *ranking)
{
	const struct usage_entry *a = *(struct usage_entry *const *)left;
	const struct usage_entry *b = *(struct usage_entry *const *)right;

	return by_row(a, b, ranking) ?: by_who(a, b) ?: by_part(a, b);
}

static uint64_t sum_of(const struct usage_figures *figures, figure_set set)
{
	uint64_t sum = 0;

	for (enum usage_figure i = 0; i < USAGE_FIGURE_COUNT; i++)
		sum += set & 1U << i ? figures->of[i] : 0;
	return sum;
}

static int by_rank(const void *left, const void *right, void *context)
{
	const struct usage_entry *a = left, *b = right;
	const struct ranking *ranking = context;

	return compare(sum_of(&b->figures, ranking->sort), sum_of(&a->figures, ranking->sort))
		       ?: compare(b->figures.of[USAGE_TIME], a->figures.of[USAGE_TIME])
			  ?: compare(b->figures.of[USAGE_CPU_TIME], a->figures.of[USAGE_CPU_TIME])
			     ?: by_row(a, b, ranking);
}

/* Of entries in order, the run that is alike and has the most time. Changes both arguments. */
static void narrow_to_main(struct usage_entry ***entries, size_t *count,
			   int (*differ)(const struct usage_entry *a, const struct usage_entry *b))
{
	const figure_set weighed = 1U << USAGE_TIME | 1U << USAGE_BLOCKED | 1U << USAGE_CPU_TIME;
	struct usage_entry **all = *entries;
	size_t total = *count;
	uint64_t most = 0;

	for (size_t first = 0, end = 0; first < total; first = end) {
		uint64_t weight = 0;

		for (; end < total && !differ(all[first], all[end]); end++)
			weight += sum_of(&all[end]->figures, weighed);
		if (weight > most || !first) {
			most = weight;
			*entries = all + first;
			*count = end - first;
		}
	}
}

/* Returns whether it did anything on the filesystems that are asked about. */
static bool make_row(const struct ranking *ranking, struct usage_entry **entries, size_t count,
		     struct usage_entry *row)
{
	bool counts =
		ranking->of == USAGE_OF_PROCESSES && !narrows_filesystems(ranking->view.filter);
	struct usage_entry named = { 0 };
	struct usage_figures figures = { 0 };

	for (size_t i = 0; i < count; i++)
		named.has_links |= entries[i]->has_links;
	for (size_t i = 0; i < count; i++) {
		usage_take_names(&named, entries[i]);
		usage_figures_add(&figures, &entries[i]->figures);
	}
	narrow_to_main(&entries, &count, by_who);
	narrow_to_main(&entries, &count, by_part);
	*row = **entries;
	row->figures = figures;
	row->name = named.name;
	row->thread = named.thread;
	row->parent = named.parent;
	row->gone = named.gone;
	row->renamed = named.renamed;
	return counts || figures.of[USAGE_CALLS] || figures.of[USAGE_BLOCKED];
}

void ranking_conclude(struct ranking *ranking)
{
	struct usage_entry **entries = BUFFER_ITEMS(&ranking->picked.entries, struct usage_entry *);
	size_t count = usage_count(&ranking->picked);

	if (count)
		qsort_r(entries, count, sizeof(void *), by_row_and_who, ranking);
	for (size_t first = 0, end = 0; first < count; first = end) {
		struct usage_entry row;

		while (end < count && !by_row(entries[first], entries[end], ranking))
			end++;
		if (!make_row(ranking, entries + first, end - first, &row))
			continue;
		usage_figures_add(&ranking->total, &row.figures);
		if (row.kind == USAGE_OTHER && row.name && ranking->by_directory)
			row.kind = USAGE_NAMED;
		if (row.kind == USAGE_OTHER)
			usage_figures_add(&ranking->other, &row.figures);
		else
			*BUFFER_PUSH(&ranking->rows, struct usage_entry) = row;
	}

	struct usage_entry *rows = BUFFER_ITEMS(&ranking->rows, struct usage_entry);

	count = BUFFER_COUNT(&ranking->rows, struct usage_entry);
	if (count)
		qsort_r(rows, count, sizeof(*rows), by_rank, ranking);
	ranking->truncated = count > ranking->limit;
	while (count > ranking->limit)
		usage_figures_add(&ranking->other, &rows[--count].figures);
	ranking->rows.length = count * sizeof(*rows);
}

void ranking_release(struct ranking *ranking)
{
	buffer_release(&ranking->rows);
	usage_clear(&ranking->picked);
	call_view_release(&ranking->view);
}
