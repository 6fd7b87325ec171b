// SPDX-License-Identifier: MIT
/*
 * Bounds a table. The files or processes that lose their place become `other`, and the largest of
 * their figures is added to the filesystem's error: no one of them can have lost more. So tables
 * can be added up and folded again any number of times, and the error stays true.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/recording/call_log.h"
#include "daemon/recording/usage/table.h"
#include "proto/label.h"
#include "proto/memory.h"

/* What is no filesystem's time counts for this much less. */
#define SIDE_FIGURE_DIVISOR 16

/* A file or a process: a run of entries. */
struct subject {
	struct usage_entry **entries;
	size_t count;
	const struct usage_entry *main;
	uint64_t weight;
	size_t turn;
};

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static uint64_t weight_of(const struct usage_entry *entry)
{
	const uint64_t *of = entry->figures.of;

	return MAX(of[USAGE_TIME], of[USAGE_BLOCKED]) +
	       (of[USAGE_CPU_TIME] + of[USAGE_RUNQ_TIME] + of[USAGE_DISK_READ_BYTES] +
		of[USAGE_DISK_WRITE_BYTES]) /
		       SIDE_FIGURE_DIVISOR;
}

static int by_identity(const struct usage_entry *a, const struct usage_entry *b, enum usage_of of)
{
	return compare(a->number, b->number)
		       ?: compare(a->lifetime, b->lifetime)
			  ?: (of == USAGE_OF_FILES ? compare(a->fsid, b->fsid) : 0);
}

static int by_subject_and_filesystem(const void *left, const void *right)
{
	return by_identity(*(struct usage_entry *const *)left, *(struct usage_entry *const *)right,
			   USAGE_OF_FILES);
}

static int heaviest_first(const void *left, const void *right)
{
	return compare(weight_of(*(struct usage_entry *const *)right),
		       weight_of(*(struct usage_entry *const *)left));
}

static int by_filesystem_and_weight(const void *left, const void *right)
{
	const struct subject *a = left, *b = right;

	return compare(a->main->fsid, b->main->fsid) ?: compare(b->weight, a->weight);
}

static int by_turn(const void *left, const void *right)
{
	const struct subject *a = left, *b = right;

	return compare(a->turn, b->turn) ?: compare(b->weight, a->weight);
}

/* Of struct usage_entry *: those whose kind has its bit in `kinds`. */
static struct buffer pick(const struct usage_table *table, unsigned kinds, comparison_fn_t order)
{
	struct buffer picked = { 0 };

	FOR_EACH_USAGE (entry, table)
		if (kinds & 1U << entry->kind)
			*BUFFER_PUSH(&picked, struct usage_entry *) = entry;
	if (picked.length)
		qsort(picked.data, BUFFER_COUNT(&picked, void *), sizeof(void *), order);
	return picked;
}

static struct buffer find_subjects(const struct buffer *sorted, enum usage_of of)
{
	struct buffer subjects = { 0 };
	struct subject *last = NULL;

	BUFFER_FOR_EACH (struct usage_entry *, at, sorted) {
		const struct usage_entry *entry = *at;

		if (!last || by_identity(last->main, entry, of)) {
			last = BUFFER_PUSH(&subjects, struct subject);
			*last = (struct subject){ at, .main = entry };
		}
		last->count++;
		last->weight += weight_of(entry);
		if (entry->figures.of[USAGE_TIME] > last->main->figures.of[USAGE_TIME])
			last->main = entry;
	}
	return subjects;
}

/*
 * Filesystems take turns, so that a busy one cannot crowd out a quiet one. At its turn each gives
 * its next heaviest, and the heaviest of its next app: `why` wants the victim's, however light.
 */
static void deal_turns(struct subject *subjects, size_t count)
{
	struct usage_table apps = { 0 };
	size_t rank = 0;

	qsort(subjects, count, sizeof(*subjects), by_filesystem_and_weight);
	for (size_t i = 0; i < count; i++, rank++) {
		const struct usage_entry *main = subjects[i].main;

		if (i && main->fsid != subjects[i - 1].main->fsid) {
			usage_clear(&apps);
			rank = 0;
		}

		size_t apps_before = usage_count(&apps);

		usage_add(&apps, &(struct usage_entry){ .cgroup = main->cgroup, .app = main->app });
		subjects[i].turn = usage_count(&apps) > apps_before ? apps_before : rank;
	}
	usage_clear(&apps);
	qsort(subjects, count, sizeof(*subjects), by_turn);
}

static void forget_who(struct usage_entry *entry)
{
	entry->cgroup = entry->app = LABEL_OTHER;
	/* Which leaves it to root. */
	entry->uid = 0;
	entry->inspector_gid = UINT32_MAX;
}

static void raise_error(struct buffer *errors, uint32_t fsid, const struct usage_figures *lost)
{
	BUFFER_FOR_EACH (struct usage_entry, error, errors)
		if (error->fsid == fsid) {
			usage_figures_raise(&error->figures, lost);
			return;
		}
	*BUFFER_PUSH(errors, struct usage_entry) = (struct usage_entry){
		.kind = USAGE_ERROR, .fsid = fsid, .cgroup = "", .app = "", .figures = *lost
	};
}

static void fold_subject(const struct subject *subject, enum usage_of of, struct usage_table *into,
			 struct buffer *errors)
{
	struct usage_figures lost = { 0 };

	for (size_t i = 0; i < subject->count; i++) {
		const struct usage_entry *entry = subject->entries[i];
		char *directory = of == USAGE_OF_FILES ? usage_directory_of(entry->name) : NULL;

		usage_add(into, &(struct usage_entry){
					.kind = USAGE_OTHER,
					.fsid = entry->fsid,
					.uid = directory ? entry->uid : 0,
					.inspector_gid = directory ? entry->inspector_gid : 0,
					.cgroup = entry->cgroup,
					.app = entry->app,
					.name = directory,
					.figures = entry->figures,
				});
		free(directory);
		usage_figures_add(&lost, &entry->figures);
		if (i + 1 == subject->count || subject->entries[i + 1]->fsid != entry->fsid) {
			raise_error(errors, entry->fsid, &lost);
			lost = (struct usage_figures){ 0 };
		}
	}
}

static void replace(struct usage_table *table, struct usage_table *with, unsigned replaced_kinds)
{
	FOR_EACH_USAGE (entry, table)
		if (!(replaced_kinds & 1U << entry->kind))
			usage_add(with, entry);
	usage_clear(table);
	*table = *with;
}

static void fold_subjects(struct usage_table *table, enum usage_of of, size_t places)
{
	struct buffer named = pick(table, 1U << USAGE_NAMED, by_subject_and_filesystem);
	struct buffer found = find_subjects(&named, of), errors = { 0 };
	struct subject *subjects = BUFFER_ITEMS(&found, struct subject);
	size_t count = BUFFER_COUNT(&found, struct subject);

	if (count > places) {
		struct usage_table folded = { 0 };

		deal_turns(subjects, count);
		for (size_t i = 0; i < places; i++)
			for (size_t j = 0; j < subjects[i].count; j++)
				usage_add(&folded, subjects[i].entries[j]);
		for (size_t i = places; i < count; i++)
			fold_subject(&subjects[i], of, &folded, &errors);
		BUFFER_FOR_EACH (struct usage_entry, error, &errors)
			usage_add(&folded, error);
		replace(table, &folded, 1U << USAGE_NAMED);
	}
	buffer_release(&errors);
	buffer_release(&found);
	buffer_release(&named);
}

/* Has all but the heaviest entries of some kinds forget a part of their key. */
static void blur(struct usage_table *table, unsigned kinds, size_t places,
		 void (*forget)(struct usage_entry *entry))
{
	struct buffer picked = pick(table, kinds, heaviest_first);
	struct usage_table blurred = { 0 };
	size_t kept = 0;

	if (BUFFER_COUNT(&picked, void *) > places) {
		BUFFER_FOR_EACH (struct usage_entry *, at, &picked) {
			struct usage_entry entry = **at;

			if (kept++ >= places)
				forget(&entry);
			usage_add(&blurred, &entry);
		}
		replace(table, &blurred, kinds);
	}
	buffer_release(&picked);
}

static void forget_part(struct usage_entry *entry)
{
	entry->part = 0;
	entry->thread = NULL;
}

static void forget_part_and_who(struct usage_entry *entry)
{
	forget_part(entry);
	forget_who(entry);
}

static void forget_directory(struct usage_entry *entry)
{
	entry->name = NULL;
	entry->uid = entry->inspector_gid = 0;
}

static void forget_directory_and_who(struct usage_entry *entry)
{
	entry->name = NULL;
	forget_who(entry);
}

void usage_fold(struct usage_table *table, enum usage_of of, size_t places)
{
	const unsigned with_part = 1U << USAGE_NAMED | 1U << USAGE_UNNAMED;

	if (usage_count(table) <= places / 2)
		return;
	fold_subjects(table, of, places);
	blur(table, with_part, 3 * places, forget_part);
	blur(table, with_part | 1U << USAGE_HIDDEN, 4 * places, forget_part_and_who);
	blur(table, 1U << USAGE_OTHER, places / 2, forget_directory);
	blur(table, 1U << USAGE_OTHER, places, forget_directory_and_who);
}
