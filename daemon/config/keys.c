// SPDX-License-Identifier: MIT
#include "daemon/config/keys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "daemon/config/apps.h"
#include "daemon/config/values.h"
#include "proto/errors.h"
#include "proto/memory.h"
#include "proto/units.h"

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define LONGEST_THRESHOLD_NS (3600 * NS_PER_SECOND)

/* The collectors' sections come first, so that their index is the collector's id. */
static const char *const sections[] = {
	COLLECTORS(AS_NAME) "daemon", "filesystems", "slow", "apps", "archive", NULL
};
enum {
	SECTION_DAEMON = COLLECTOR_COUNT,
	SECTION_FILESYSTEMS,
	SECTION_SLOW,
	SECTION_APPS,
	SECTION_ARCHIVE,
};

/* clang-format off */
#define DAEMON_KEYS(X) X(KEY_SOCKET, "socket") X(KEY_HOST_ROOT, "host_root") X(KEY_HOOKS, "hooks") \
	X(KEY_ATTRIBUTION, "attribution") X(KEY_ROWS, "rows") X(KEY_HISTORY, "history") \
	X(KEY_MAX_FILESYSTEMS, "max_filesystems") X(KEY_MAX_CLIENTS, "max_clients") \
	X(KEY_MAX_REQUEST, "max_request") X(KEY_MAX_NESTING, "max_nesting") \
	X(KEY_MAX_BATCH, "max_batch") X(KEY_MAX_REPLY, "max_reply") X(KEY_MAX_WORK, "max_work")
enum daemon_key { DAEMON_KEYS(AS_ENUM) };
#define ARCHIVE_KEYS(X) X(KEY_ENABLED, "enabled") X(KEY_PRIVATE, "private") X(KEY_KEEP, "keep") \
	X(KEY_MAX_SIZE, "max_size") X(KEY_MIN_FREE, "min_free")
enum archive_key { ARCHIVE_KEYS(AS_ENUM) };
/* clang-format on */

static char *unknown(const char *what, const char *name, const char *const *valid)
{
	char *list = join_names(valid, SIZE_MAX);
	char *problem = xasprintf("unknown %s \"%.80s\"; use one of: %s", what, name, list);

	free(list);
	return problem;
}

/* Takes `wanted`. */
static char *wrong_value(const char *key, const char *value, char *wanted)
{
	char *problem = *value ? xasprintf("%s cannot be \"%.120s\"; use %s", key, value, wanted)
			       : xasprintf("%s has no value; use %s", key, wanted);

	free(wanted);
	return problem;
}

static char *set_switch(bool *setting, const char *key, const char *value)
{
	return parse_switch(value, setting) ? NULL : wrong_value(key, value, xstrdup("on or off"));
}

static char *set_count(uint32_t *setting, const char *key, const char *value, uint32_t least,
		       uint32_t most)
{
	uint64_t count;

	if (!parse_count(value, &count) || count < least || count > most)
		return wrong_value(key, value,
				   xasprintf("a whole number from %u to %u", least, most));
	*setting = (uint32_t)count;
	return NULL;
}

static char *set_size(uint64_t *setting, const char *key, const char *value, uint64_t least,
		      uint64_t most)
{
	if (parse_size(value, setting) && *setting >= least && *setting <= most)
		return NULL;
	return wrong_value(key, value,
			   xasprintf("a size with its unit, from %s to %s", exact_size(least).text,
				     exact_size(most).text));
}

static char *set_path(char **setting, const char *key, const char *value, size_t longest)
{
	/* A relative path would depend on where the daemon happened to be started. */
	if (*value != '/' || strlen(value) > longest)
		return wrong_value(key, value,
				   xasprintf("an absolute path of at most %zu bytes", longest));
	free(*setting);
	*setting = xstrdup(value);
	return NULL;
}

static char *set_hooks(struct config *config, const char *value)
{
	int index = name_index(value, hook_method_names);

	if (index < 0)
		return unknown("hook method", value, hook_method_names);
	config->measuring.hooks = (enum hook_method)index;
	return NULL;
}

static char *set_attribution(struct draft *draft, const char *key, const char *value)
{
	bool on = true;
	char *problem = set_switch(&on, key, value);

	/* Reading a PMU at each context switch is too costly to be turned on in passing. */
	for (int id = 0; id < COLLECTOR_COUNT; id++)
		if (!draft->has_own_attribution[id] && id != COLLECTOR_PERF)
			draft->config->measuring.collectors[id].attribution = on;
	return problem;
}

static char *set_in_daemon(struct draft *draft, const char *key, const char *value)
{
	static const char *const keys[] = { DAEMON_KEYS(AS_NAME) NULL };
	struct config *config = draft->config;

	switch (name_index(key, keys)) {
	case KEY_SOCKET:
		return set_path(&config->socket, key, value,
				sizeof((struct sockaddr_un){ 0 }.sun_path) - 1);
	case KEY_HOST_ROOT:
		return set_path(&config->host_root, key, *value ? value : "/", 1024);
	case KEY_HOOKS:
		return set_hooks(config, value);
	case KEY_ATTRIBUTION:
		return set_attribution(draft, key, value);
	case KEY_ROWS:
		return set_count(&config->rows, key, value, 1, 65536);
	case KEY_HISTORY:
		return set_size(&config->history_bytes, key, value, 64 * KIB, 16 * GIB);
	case KEY_MAX_FILESYSTEMS:
		return set_count(&config->max_filesystems, key, value, 1, 4096);
	case KEY_MAX_CLIENTS:
		return set_count(&config->limits.max_clients, key, value, 1, 65536);
	case KEY_MAX_REQUEST:
		return set_size(&config->limits.max_request_bytes, key, value, KIB, MIB);
	case KEY_MAX_NESTING:
		return set_count(&config->limits.max_nesting, key, value, 8, 256);
	case KEY_MAX_BATCH:
		return set_count(&config->limits.max_batch, key, value, 1, 4096);
	case KEY_MAX_REPLY:
		return set_size(&config->limits.max_reply_bytes, key, value, 64 * KIB, GIB);
	case KEY_MAX_WORK:
		return set_size(&config->limits.max_work_bytes, key, value, 4 * MIB, 16 * GIB);
	default:
		return unknown("[daemon] key", key, keys);
	}
}

static char *set_in_collector(struct draft *draft, int id, const char *key, const char *value)
{
	static const char *const keys[] = { "enabled", "attribution", NULL };
	struct collector_config *collector = &draft->config->measuring.collectors[id];
	int index = name_index(key, keys);

	if (index < 0)
		return unknown("collector key", key, keys);
	if (index == 1) {
		draft->has_own_attribution[id] = true;
		return set_switch(&collector->attribution, key, value);
	}

	char *problem = set_switch(&collector->enabled, key, value);

	if (!problem && id == COLLECTOR_SELF && !collector->enabled)
		return xstrdup(SELF_STAYS_ON "; remove this line");
	return problem;
}

static char *set_in_filesystems(struct config *config, const char *key, const char *value)
{
	int type = name_index(key, fs_type_names);

	return type < 0 ? unknown("filesystem type", key, fs_type_names)
			: set_switch(&config->measuring.fs_type_enabled[type], key, value);
}

static char *set_in_slow(struct draft *draft, const char *key, const char *value)
{
	static const char *const keys[] = { FS_OPS(AS_NAME) "default", NULL };
	int index = name_index(key, keys);
	uint64_t ns = 0;

	if (index < 0)
		return unknown("[slow] key", key, keys);
	/* A bare number could be meant in any unit. */
	if (strcmp(value, "0") != 0 &&
	    (!parse_duration(value, 0, &ns) || ns > LONGEST_THRESHOLD_NS))
		return wrong_value(
			key, value,
			xstrdup("a duration with its unit, such as 10ms or 1.5s, of at most 1h"));
	if (index < OP_COUNT)
		draft->has_own_threshold[index] = true;
	for (int op = 0; op < OP_COUNT; op++)
		if (op == index || (index == OP_COUNT && !draft->has_own_threshold[op])) {
			draft->config->measuring.slow_ns[op] = ns;
			draft->config->measuring.slow_is_set[op] = true;
		}
	return NULL;
}

static char *set_keep(uint64_t *ns, const char *key, const char *value)
{
	if (parse_duration(value, 0, ns) && *ns >= KEEP_LEAST_NS && *ns <= KEEP_MOST_NS)
		return NULL;
	return wrong_value(key, value, xstrdup("a duration with its unit, from 1s to 3650d"));
}

static char *set_in_archive(struct archive_settings *archive, const char *key, const char *value)
{
	static const char *const keys[] = { ARCHIVE_KEYS(AS_NAME) NULL };
	struct retention *retention = &archive->retention;

	switch (name_index(key, keys)) {
	case KEY_ENABLED:
		return set_switch(&archive->enabled, key, value);
	case KEY_PRIVATE:
		return set_switch(&archive->private, key, value);
	case KEY_KEEP:
		return set_keep(&retention->keep_ns, key, value);
	case KEY_MAX_SIZE:
		return set_size(&retention->max_bytes, key, value, ARCHIVE_LEAST_BYTES,
				ARCHIVE_MOST_BYTES);
	case KEY_MIN_FREE:
		retention->min_free_bytes = MIN_FREE_AUTO;
		if (!strcasecmp(value, "auto"))
			return NULL;
		return set_size(&retention->min_free_bytes, key, value, 0, ARCHIVE_MOST_BYTES);
	default:
		return unknown("[archive] key", key, keys);
	}
}

char *draft_check_section(const char *section)
{
	return name_index(section, sections) < 0 ? unknown("section", section, sections) : NULL;
}

/* Only in a path can `#` or `;` be more than the start of a comment. */
static const char *single_value(char *value)
{
	if (!strchr(value, '/') || strcspn(value, "#;") < strcspn(value, "/"))
		value[strcspn(value, "#;")] = '\0';
	return unquote(trim(value));
}

char *draft_set(struct draft *draft, const char *section, const char *key, char *value)
{
	int index = name_index(section, sections);

	switch (index) {
	case -1:
		return xasprintf("\"%.80s\" is in no section; put a line such as [daemon] above it",
				 key);
	case SECTION_DAEMON:
		return set_in_daemon(draft, key, single_value(value));
	case SECTION_FILESYSTEMS:
		return set_in_filesystems(draft->config, key, single_value(value));
	case SECTION_SLOW:
		return set_in_slow(draft, key, single_value(value));
	case SECTION_ARCHIVE:
		return set_in_archive(&draft->config->archive, key, single_value(value));
	case SECTION_APPS:
		return apps_add(draft->config, key, value);
	default:
		return set_in_collector(draft, index, key, single_value(value));
	}
}
