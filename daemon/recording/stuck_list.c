/* SPDX-License-Identifier: MIT */
#include "daemon/recording/stuck_list.h"

#include <stdlib.h>

#include "daemon/recording/call_shares.h"
#include "proto/memory.h"

static int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int by_call(const void *left, const void *right)
{
	const struct call_record *a = *(const struct call_record *const *)left;
	const struct call_record *b = *(const struct call_record *const *)right;

	if (a->call.tid != b->call.tid)
		return compare_u64(a->call.tid, b->call.tid);
	return compare_u64(a->end_ns - a->duration_ns, b->end_ns - b->duration_ns);
}

static enum stuck_part part_of(const struct call_record *record)
{
	return record->call.kind == KIND_ASYNC ? STUCK_REQUESTS : STUCK_TASKS;
}

static void mark_truncated(struct stuck_list *list, unsigned int parts, uint64_t now_ns)
{
	list->truncated |= parts;
	list->last_truncated_ns = now_ns;
	if (!list->first_truncated_ns)
		list->first_truncated_ns = now_ns;
}

void stuck_list_miss_update(struct stuck_list *list, uint64_t now_ns)
{
	mark_truncated(list, STUCK_TASKS, now_ns);
}

void stuck_list_update(struct stuck_list *list, const struct stuck_call *calls, size_t count,
		       bool truncated, uint64_t now_ns)
{
	stuck_list_update_parts(list, STUCK_TASKS | STUCK_REQUESTS, calls, count, truncated,
				now_ns);
}

/* Returns how many calls of the other parts are left in `now`. */
static size_t end_absent(struct stuck_list *list, unsigned int parts, struct call_record **present,
			 size_t count)
{
	size_t left = 0;

	qsort(present, count, sizeof(struct call_record *), by_call);
	for (size_t i = 0; i < list->now_count; i++) {
		struct call_record *record = list->now[i];

		if (!(part_of(record) & parts)) {
			list->now[left++] = record;
			continue;
		}
		if (!bsearch(&record, present, count, sizeof(struct call_record *), by_call)) {
			/* Those that it stood for may go on. */
			record->left_out = 0;
			record->ongoing = false;
			call_log_add(&list->ended, record);
		}
		free(record);
	}
	return left;
}

void stuck_list_update_parts(struct stuck_list *list, unsigned int parts,
			     const struct stuck_call *calls, size_t count, bool truncated,
			     uint64_t now_ns)
{
	struct call_record *records = xcalloc(count + 1, sizeof(*records));
	struct call_record **present = xcalloc(count + 1, sizeof(struct call_record *));

	for (size_t i = 0; i < count; i++) {
		records[i] = (struct call_record){
			.call = calls[i].call,
			.end_ns = now_ns,
			.duration_ns = stuck_call_age(&calls[i], now_ns),
			.waiting = calls[i].waiting,
			.ongoing = true,
		};
		present[i] = &records[i];
	}
	list->now_count = end_absent(list, parts, present, count);

	size_t listed = calls_fold(present, count, STUCK_LISTED);

	list->now = xreallocarray(list->now, list->now_count + listed + 1,
				  sizeof(struct call_record *));
	for (size_t i = 0; i < listed; i++)
		list->now[list->now_count++] = call_record_copy(present[i]);
	qsort(list->now, list->now_count, sizeof(struct call_record *), by_call);
	free(present);
	free(records);
	list->truncated &= ~parts;
	/* What is folded now will be missing from the past. */
	if (truncated || count > STUCK_LISTED)
		mark_truncated(list, truncated ? parts : 0, now_ns);
	call_log_expire(&list->ended, now_ns);
}

struct stuck_calls stuck_calls_now(const struct stuck_list *list)
{
	struct stuck_calls found = {
		.calls = xcalloc(list->now_count + 1, sizeof(struct call_record *)),
		.count = list->now_count,
		.truncated = list->truncated,
	};

	for (size_t i = 0; i < list->now_count; i++)
		found.calls[i] = list->now[i];
	qsort(found.calls, found.count, sizeof(struct call_record *), calls_longest_first);
	return found;
}

static bool overlaps(const struct call_record *record, struct period period)
{
	uint64_t stuck_from_ns = record->end_ns - record->duration_ns + NS_PER_SECOND;

	return (int64_t)record->end_ns > period.start_ns && (int64_t)stuck_from_ns <= period.end_ns;
}

/* A call can drop out of a truncated list and come back. Its last sighting stands for it. */
static void merge_sightings(struct stuck_calls *found)
{
	size_t kept = 0;

	qsort(found->calls, found->count, sizeof(struct call_record *), by_call);
	for (size_t i = 0; i < found->count; i++) {
		if (!kept || by_call(&found->calls[kept - 1], &found->calls[i]))
			found->calls[kept++] = found->calls[i];
		else if (found->calls[i]->end_ns > found->calls[kept - 1]->end_ns)
			found->calls[kept - 1] = found->calls[i];
	}
	found->count = kept;
}

struct stuck_calls stuck_calls_during(const struct stuck_list *list, struct period period)
{
	struct stuck_calls found = {
		.calls = xcalloc(list->now_count + list->ended.count + 1,
				 sizeof(struct call_record *)),
		.truncated = list->last_truncated_ns &&
			     (int64_t)list->last_truncated_ns > period.start_ns &&
			     (int64_t)list->first_truncated_ns <= period.end_ns,
		.thinned = call_log_is_thinned(&list->ended, period.start_ns),
	};

	for (size_t i = 0; i < list->now_count; i++)
		if (overlaps(list->now[i], period))
			found.calls[found.count++] = list->now[i];
	for (const struct call_record *record = call_log_first(&list->ended); record;
	     record = call_log_next(record))
		if (overlaps(record, period))
			found.calls[found.count++] = record;
	merge_sightings(&found);
	qsort(found.calls, found.count, sizeof(struct call_record *), calls_longest_first);
	return found;
}

void stuck_list_clear(struct stuck_list *list)
{
	for (size_t i = 0; i < list->now_count; i++)
		free(list->now[i]);
	free(list->now);
	list->now = NULL;
	list->now_count = 0;
	list->truncated = 0;
	list->first_truncated_ns = list->last_truncated_ns = 0;
	call_log_clear(&list->ended);
}
