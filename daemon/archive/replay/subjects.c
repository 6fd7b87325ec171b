// SPDX-License-Identifier: MIT
/* The state of a run, gathered from frames in any order. */
#include <stdlib.h>

#include "daemon/archive/replay/loading.h"
#include "proto/memory.h"

static const char *const kinds[] = { "run",  "coverage",    "metric",  "filesystem",
				     "disk", "mount_event", "present", NULL };
static const char *const key_names[ABOUT_COUNT] = {
	[ABOUT_METRIC] = "name",
	[ABOUT_FILESYSTEM] = "fsid",
	[ABOUT_DISK] = "disk",
	[ABOUT_MOUNT_EVENT] = "number",
};

static void add_change(struct buffer *changes, struct read_change change)
{
	BUFFER_FOR_EACH (struct read_change, known, changes)
		if (known->collector == change.collector && known->from_ns == change.from_ns) {
			if (change.clock_ns > known->clock_ns)
				*known = change;
			return;
		}

	struct read_change *place = BUFFER_PUSH(changes, struct read_change);

	for (; (char *)place != changes->data && place[-1].from_ns > change.from_ns; place--)
		*place = place[-1];
	*place = change;
}

static void add_changes(struct buffer *changes, const cJSON *history, int64_t clock_ns)
{
	const cJSON *pair;

	for (enum collector_id id = 0; history && id < COLLECTOR_COUNT; id++)
		cJSON_ArrayForEach (pair, json_field(history, collector_names[id]))
			if (pair->child)
				add_change(changes, (struct read_change){
							    id, whole_ns(pair->child), clock_ns,
							    whole_number(pair->child->next) });
}

static struct subject *find_or_add(struct buffer *subjects, const char *key)
{
	BUFFER_FOR_EACH (struct subject, subject, subjects)
		if (strcmp(subject->key, key) == 0)
			return subject;

	struct subject *subject = BUFFER_PUSH(subjects, struct subject);

	*subject = (struct subject){ .key = xstrdup(key), .clock_ns = -1 };
	return subject;
}

void run_add_subject(struct read_run *run, cJSON *record, int64_t clock_ns)
{
	enum subject_kind kind = word_index(kinds, json_text(record, "kind"), ABOUT_COUNT);
	const char *key_name = kind < ABOUT_COUNT ? key_names[kind] : NULL;
	const cJSON *key = key_name ? json_field(record, key_name) : NULL;

	/* A number has its digits in `valuestring`. */
	if (kind >= ABOUT_COUNT || (key_name && !(key && key->valuestring))) {
		cJSON_Delete(record);
		return;
	}

	struct subject *subject = find_or_add(&run->subjects[kind], key ? key->valuestring : "");

	add_changes(&subject->coverage, json_field(record, "coverage"), clock_ns);
	add_changes(&subject->running, json_field(record, "running"), clock_ns);
	if (clock_ns <= subject->clock_ns) {
		cJSON_Delete(record);
		return;
	}
	cJSON_Delete(subject->record);
	subject->record = record;
	subject->clock_ns = clock_ns;
}

void run_release_subjects(struct read_run *run)
{
	for (enum subject_kind kind = 0; kind < ABOUT_COUNT; kind++) {
		BUFFER_FOR_EACH (struct subject, subject, &run->subjects[kind]) {
			cJSON_Delete(subject->record);
			free(subject->key);
			buffer_release(&subject->coverage);
			buffer_release(&subject->running);
		}
		buffer_release(&run->subjects[kind]);
	}
}

const struct subject *subject_of(const struct read_run *run, enum subject_kind kind)
{
	return run->subjects[kind].length ? BUFFER_ITEMS(&run->subjects[kind], struct subject)
					  : NULL;
}

struct member_reading reading_of(const struct loading *loading, const struct read_run *run)
{
	return (struct member_reading){ run->run->shift_ns, &loading->recording->coverage };
}

struct read_run *read_run_of(const struct loading *loading, const char *instance)
{
	BUFFER_FOR_EACH (struct read_run, run, &loading->runs)
		if (strcmp(run->run->instance, instance) == 0)
			return run;
	return NULL;
}
