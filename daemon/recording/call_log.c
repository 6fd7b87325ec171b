/* SPDX-License-Identifier: MIT */
#include "daemon/recording/call_log.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/recording/call_shares.h"
#include "proto/memory.h"

/* Thinning sorts the whole log, so it makes room for many calls at once: this part of it. */
#define THINNED_PART 4

const char *const call_kind_names[] = { "call", "wait", "async", NULL };

struct call_log_entry {
	struct call_record record; /* first, so that a record leads back to its entry */
	struct call_log_entry *older, *newer;
	uint32_t bytes;
	bool latest;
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
	*(entry == log->oldest ? &log->oldest : &entry->older->newer) = entry->newer;
	*(entry->newer ? &entry->newer->older : &log->newest) = entry->older;
	log->count--;
	log->older_bytes -= entry->bytes;
	free(entry);
}

static void thin(struct call_log *log)
{
	const struct call_record **older = xcalloc(log->count, sizeof(struct call_record *));
	size_t count = 0;

	for (struct call_log_entry *entry = log->oldest; !entry->latest; entry = entry->newer)
		older[count++] = &entry->record;
	calls_share_past(older, count);
	while (log->older_bytes > log->budget_bytes - log->budget_bytes / THINNED_PART)
		remove_entry(log, (struct call_log_entry *)older[--count]);
	free(older);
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

	if (*slot) {
		(*slot)->latest = false;
		log->older_bytes += (*slot)->bytes;
	}
	*slot = entry;
	if (log->keeps_all)
		return;
	call_log_expire(log, record->end_ns);
	if (log->older_bytes > log->budget_bytes)
		thin(log);
}

void call_log_expire(struct call_log *log, uint64_t now_ns)
{
	while (log->oldest && !log->oldest->latest &&
	       log->oldest->record.end_ns + CALL_LOG_PERIOD_NS + CALL_LOG_SPAN_NS <= now_ns)
		remove_entry(log, log->oldest);
}

void call_log_clear(struct call_log *log)
{
	for (struct call_log_entry *entry = log->oldest, *newer; entry; entry = newer) {
		newer = entry->newer;
		free(entry);
	}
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
