/* SPDX-License-Identifier: MIT */
#include "daemon/recording/call_log.h"

#include <stdlib.h>
#include <string.h>

#include "proto/memory.h"

const char *const call_kind_names[] = { "call", "wait", "async", NULL };

/* It stays for as long as it is among the latest, or among its period's longest. */
struct call_log_entry {
	struct call_record record; /* first, so that a record leads back to its entry */
	struct call_log_entry *older, *newer;
	size_t bytes;
	bool latest, longest;
};

struct call_log_period {
	uint64_t number;
	uint32_t fsid;
	uint32_t count;
	struct call_log_entry *longest[CALL_LOG_LONGEST]; /* the very longest first */
};

static size_t text_bytes(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static size_t record_text_bytes(const struct call_record *record)
{
	return text_bytes(record->call.path) + text_bytes(record->call.cgroup) +
	       text_bytes(record->call.app) + text_bytes(record->error) +
	       text_bytes(record->call.syscall) + text_bytes(record->call.holder.cgroup) +
	       text_bytes(record->call.holder.app);
}

/* The block starts with the record, and has the strings after its first head_bytes. */
static void *copy_into_block(const struct call_record *record, size_t head_bytes)
{
	struct call_record *copy = xcalloc(1, head_bytes + record_text_bytes(record));
	const char **texts[] = { &copy->call.path,      &copy->call.cgroup,
				 &copy->call.app,       &copy->error,
				 &copy->call.syscall,   &copy->call.holder.cgroup,
				 &copy->call.holder.app };
	char *room = (char *)copy + head_bytes;

	*copy = *record;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		size_t bytes = text_bytes(*texts[i]);

		if (bytes)
			*texts[i] = memcpy(room, *texts[i], bytes);
		room += bytes;
	}
	return copy;
}

struct call_record *call_record_copy(const struct call_record *record)
{
	return copy_into_block(record, sizeof(*record));
}

int calls_longest_first(const void *left, const void *right)
{
	const struct call_record *a = *(const struct call_record *const *)left;
	const struct call_record *b = *(const struct call_record *const *)right;

	return (a->duration_ns < b->duration_ns) - (a->duration_ns > b->duration_ns);
}

static void remove_entry(struct call_log *log, struct call_log_entry *entry)
{
	if (entry->record.end_ns > log->complete_after_ns)
		log->complete_after_ns = entry->record.end_ns;
	*(entry->older ? &entry->older->newer : &log->oldest) = entry->newer;
	*(entry->newer ? &entry->newer->older : &log->newest) = entry->older;
	log->count--;
	free(entry);
}

static void drop_shortest(struct call_log *log, struct call_log_period *period)
{
	struct call_log_entry *entry = period->longest[--period->count];

	entry->longest = false;
	if (!entry->latest) {
		log->older_bytes -= entry->bytes;
		remove_entry(log, entry);
	}
}

static void drop_oldest_period(struct call_log *log)
{
	while (log->periods[0].count)
		drop_shortest(log, &log->periods[0]);
	memmove(log->periods, log->periods + 1, --log->period_count * sizeof(*log->periods));
}

static struct call_log_period *period_of(struct call_log *log, const struct call_record *record)
{
	uint64_t number = record->end_ns / CALL_LOG_PERIOD_NS;
	size_t at = log->period_count;

	/* Calls from different CPUs arrive slightly out of order. */
	while (at && log->periods[at - 1].number > number)
		at--;
	for (size_t i = at; i && log->periods[i - 1].number == number; i--)
		if (log->periods[i - 1].fsid == record->call.fsid)
			return &log->periods[i - 1];

	if (log->period_count == log->period_capacity) {
		log->period_capacity = log->period_capacity ? 2 * log->period_capacity : 16;
		log->periods =
			xreallocarray(log->periods, log->period_capacity, sizeof(*log->periods));
	}
	memmove(log->periods + at + 1, log->periods + at,
		(log->period_count++ - at) * sizeof(*log->periods));
	log->periods[at] = (struct call_log_period){ .number = number, .fsid = record->call.fsid };
	return &log->periods[at];
}

static void rank_in_period(struct call_log *log, struct call_log_entry *entry)
{
	struct call_log_period *period = period_of(log, &entry->record);
	uint32_t rank = period->count;

	while (rank && period->longest[rank - 1]->record.duration_ns < entry->record.duration_ns)
		rank--;
	if (rank == CALL_LOG_LONGEST)
		return;
	if (period->count == CALL_LOG_LONGEST)
		drop_shortest(log, period);
	for (uint32_t i = period->count++; i > rank; i--)
		period->longest[i] = period->longest[i - 1];
	period->longest[rank] = entry;
	entry->longest = true;
}

static void retire(struct call_log *log, struct call_log_entry *entry)
{
	entry->latest = false;
	if (entry->longest)
		log->older_bytes += entry->bytes;
	else
		remove_entry(log, entry);
}

/* Every period gives up its runners-up, oldest first, before any gives up its longest call. */
static void thin_to_budget(struct call_log *log)
{
	for (uint32_t count = CALL_LOG_LONGEST; count > 1; count--) {
		for (size_t i = 0; i < log->period_count; i++) {
			struct call_log_period *period = &log->periods[i];

			if (log->older_bytes <= log->budget_bytes)
				return;
			if (period->count >= count && !period->longest[period->count - 1]->latest)
				drop_shortest(log, period);
		}
	}
	while (log->older_bytes > log->budget_bytes)
		drop_oldest_period(log);
}

void call_log_add(struct call_log *log, const struct call_record *record)
{
	struct call_log_entry *entry = copy_into_block(record, sizeof(*entry));
	struct call_log_entry **slot = &log->latest[log->added++ % CALL_LOG_LATEST];

	entry->bytes = sizeof(*entry) + record_text_bytes(record);
	entry->latest = true;
	entry->older = log->newest;
	*(log->newest ? &log->newest->newer : &log->oldest) = entry;
	log->newest = entry;
	log->count++;

	if (log->keeps_all) {
		*slot = entry;
		return;
	}
	rank_in_period(log, entry);
	if (*slot)
		retire(log, *slot);
	*slot = entry;
	call_log_expire(log, record->end_ns);
	thin_to_budget(log);
}

void call_log_expire(struct call_log *log, uint64_t now_ns)
{
	while (log->period_count &&
	       (log->periods[0].number + 1) * CALL_LOG_PERIOD_NS + CALL_LOG_SPAN_NS <= now_ns)
		drop_oldest_period(log);
}

void call_log_clear(struct call_log *log)
{
	for (struct call_log_entry *entry = log->oldest, *newer; entry; entry = newer) {
		newer = entry->newer;
		free(entry);
	}
	free(log->periods);
	*log = (struct call_log){ .budget_bytes = log->budget_bytes };
}

bool call_log_is_thinned(const struct call_log *log, int64_t start_ns)
{
	return log->complete_after_ns && (int64_t)log->complete_after_ns > start_ns;
}

const struct call_record *call_log_first(const struct call_log *log)
{
	return log->newest ? &log->newest->record : NULL;
}

const struct call_record *call_log_next(const struct call_record *record)
{
	const struct call_log_entry *older = ((const struct call_log_entry *)record)->older;

	return older ? &older->record : NULL;
}

const struct call_record *call_log_numbered(const struct call_log *log, uint64_t number)
{
	if (number >= log->added || log->added - number > CALL_LOG_LATEST)
		return NULL;
	return &log->latest[number % CALL_LOG_LATEST]->record;
}
