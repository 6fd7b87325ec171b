// SPDX-License-Identifier: MIT
#include "daemon/answers/query/filter_names.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/recording/store/history.h"
#include "proto/memory.h"

/* A search of all names is done in one piece, and a step is about a nanosecond. */
#define MOST_STEPS 20000000
#define STEPS_TO_DERIVE_A_BYTE 4
#define STEPS_TO_REACH_A_SERIES 40
#define FULL_ID_LENGTH 64
#define POD_UID_LENGTH 36

struct search {
	const struct recording *recording;
	enum label_id label;
	/* Returns true to end the search. */
	bool (*visit)(struct search *search, const char *value);
	const struct typed_name *name;
	struct guesses *guesses;
	size_t steps;
};

static bool visit_who(struct search *search, const char *cgroup, const char *app)
{
	struct series_key key = { .cgroup = cgroup, .app = app };
	struct label_buffer buffer;
	const char *value = label_value_of(search->recording, &key, search->label, &buffer);

	search->steps += cgroup ? STEPS_TO_DERIVE_A_BYTE * strlen(cgroup) : 1;
	return search->steps > MOST_STEPS || (*value && search->visit(search, value));
}

static bool visit_log(struct search *search, const struct call_log *log)
{
	for (const struct call_record *at = call_log_first(log); at; at = call_log_next(at))
		if (visit_who(search, at->call.cgroup, at->call.app))
			return true;
	return false;
}

/* Among the store's names, of every label, a cgroup's are those that start with a slash. */
static bool visit_cgroups(struct search *search, const struct series_table *table)
{
	for (uint32_t slot = 0; slot < table->names.size; slot++) {
		for (const struct hash_node *node = table->names.slots[slot]; node;
		     node = node->next) {
			const char *name = ((const struct name *)node)->text;

			if (*name == '/' && visit_who(search, name, NULL))
				return true;
		}
	}
	return false;
}

static bool visit_apps(struct search *search, const struct series_table *table)
{
	const struct name *last = NULL;

	for (uint32_t id = 0; id < series_id_limit(table); id++) {
		const struct series *series = series_by_id(table, id);

		search->steps += STEPS_TO_REACH_A_SERIES;
		if (!series || series->is.app == last || !name_is_real(table, series->is.app))
			continue;
		last = series->is.app;
		if (visit_who(search, NULL, last->text))
			return true;
	}
	return false;
}

/* A single call may have a name that the store has folded. */
static bool visit_names(struct search *search)
{
	const struct recording *recording = search->recording;

	if ((search->label == LABEL_APP ? visit_apps : visit_cgroups)(search,
								      &recording->store->series))
		return true;
	for (size_t i = 0; i < recording->stuck_calls.now_count; i++) {
		const struct call_identity *call = &recording->stuck_calls.now[i]->call;

		if (visit_who(search, call->cgroup, call->app))
			return true;
	}
	return visit_log(search, &recording->slow_calls) ||
	       visit_log(search, &recording->stuck_calls.ended);
}

static bool is_made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

static bool is_name_that_begins_so(struct search *search, const char *value)
{
	return !strncmp(value, search->name->text, strlen(search->name->text)) &&
	       !(is_made_of(value, HEX_DIGITS) && strlen(value) == SHORT_ID_LENGTH);
}

static char *container_pattern(const struct recording *recording, const struct typed_name *name)
{
	/* Kubernetes writes containerd://ID. */
	const char *scheme = strstr(name->text, "://"), *id = scheme ? scheme + 3 : name->text;
	struct search search = { recording, LABEL_CONTAINER, is_name_that_begins_so, .name = name };

	if (!is_made_of(id, HEX_DIGITS))
		return xstrdup(name->text);
	if (strlen(id) >= SHORT_ID_LENGTH)
		return xasprintf("%.*s", SHORT_ID_LENGTH, id);
	/* LXC's containers have names, and `db` must not come to mean `db2`. */
	return xasprintf("%s%s", id, recording && visit_names(&search) ? "" : "*");
}

static char *pod_pattern(const char *text)
{
	if (is_made_of(text, HEX_DIGITS) && strlen(text) == FULL_ID_LENGTH)
		return xasprintf("%.*s", SHORT_ID_LENGTH, text);
	return xasprintf("%s%s", text,
			 is_made_of(text, HEX_DIGITS "-") && strlen(text) < POD_UID_LENGTH ? "*"
											   : "");
}

static bool lacks_unit_type(const char *text)
{
	static const char *const types[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	const char *dot = strrchr(text, '.');

	for (size_t i = 0; dot && i < ARRAY_SIZE(types); i++)
		if (!strcmp(dot, types[i]))
			return false;
	return *text && *text != '(' && text[strlen(text) - 1] != '*';
}

struct typed_name typed_name_read(const struct recording *recording, enum label_id label,
				  const char *text)
{
	struct typed_name name = { label, .text = xstrdup(text) };

	name.patterns[0] = label == LABEL_CONTAINER ? container_pattern(recording, &name)
			   : label == LABEL_POD     ? pod_pattern(text)
						    : xstrdup(text);
	if (label == LABEL_UNIT && lacks_unit_type(text)) {
		name.patterns[1] = xasprintf("%s.service", text);
		/* Debian's postgresql.service is empty: the work is postgresql@15-main's. */
		name.patterns[2] = strchr(text, '@') ? NULL : xasprintf("%s@*.service", text);
	}
	return name;
}

void typed_name_clear(struct typed_name *name)
{
	free(name->text);
	for (char **pattern = name->patterns; *pattern; pattern++)
		free(*pattern);
}

static bool is_meant(struct search *search, const char *value)
{
	for (char *const *pattern = search->name->patterns; *pattern; pattern++)
		if (label_matches_counting(*pattern, value, &search->steps))
			return true;
	return false;
}

static bool consider(struct search *search, const char *value)
{
	guesses_consider(search->guesses, value);
	return search->guesses->steps > MOST_STEPS;
}

/* postgresql.service is then like postgresql@15-main.service, and not like every service. */
static char *stem_of(const struct typed_name *name)
{
	const char *text = name->text + strspn(name->text, "*"), *dot = strrchr(text, '.');
	size_t length = strcspn(text, "*");

	if (name->label == LABEL_UNIT && dot && !lacks_unit_type(text) && !text[length])
		length = (size_t)(dot - text);
	return xasprintf("%.*s", (int)length, text);
}

bool typed_name_is_unseen(const struct typed_name *name, const struct recording *recording,
			  const struct metric *metric, struct unseen_name *unseen)
{
	struct search search = { recording, name->label, is_meant, .name = name };

	/* "" and (other) stand for no name. */
	if (!*name->text || *name->text == '(' || visit_names(&search))
		return false;
	char *stem = stem_of(name);

	*unseen = (struct unseen_name){ label_name(metric, name->label), .similar.typed = stem };
	search = (struct search){ recording, name->label, consider, .guesses = &unseen->similar };
	visit_names(&search);
	unseen->similar.typed = name->text;
	free(stem);

	char *prefix = xasprintf("%s=", unseen->label);
	char *question = guesses_question(&unseen->similar, prefix);

	unseen->message = xasprintf("%s%s was never seen%s", prefix, name->text, question);
	free(question);
	free(prefix);
	return true;
}

void unseen_name_clear(struct unseen_name *unseen)
{
	guesses_clear(&unseen->similar);
	free(unseen->message);
}
