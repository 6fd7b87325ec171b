// SPDX-License-Identifier: MIT
#include "daemon/archive/aliases.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "daemon/recording/derived.h"
#include "daemon/recording/members.h"
#include "proto/memory.h"

#define BETWEEN_WORDS " ,;()`\"'"
#define DISKS_FOLDER "/sys/block/"
#define CGROUPS_FOLDER "/sys/fs/cgroup"
#define POD_ALIAS "%032zu"

struct alias {
	struct hash_node node;
	char *name;
	size_t number;
};

/* These hold words of iolens or of the kernel, or digits. So do labels with fixed values. */
static const char *const harmless_fields[] = {
	"kind",         "type",          "version", "kernel",  "instance", "cursor", "level",
	"metric",       "value",         "state",   "hooks",   "family",   "devnum", "op",
	"io",           "call",          "error",   "waiting", "map",      "sum",    "unattributed",
	"last",         "max",           "buckets", "keys",    "name",     "fsid",   "collector",
	"mount_events", "unlisted_pods", NULL,
};
static const char *const prose_fields[] = { "reason", "past_reason", "untraced", "disks_missing",
					    NULL };
static const char *const device_fields[] = {
	"device", "disk", "volume", "via", "kernel_name", NULL
};

/* The kernel's own names for devices, and the names by which `why` knows iolens itself. */
static const char *const common_devices[] = {
	"dev",
	"mapper",
	"none",
	"fuse",
	"@(sd|vd|xvd|hd)[a-z]?([a-z])*([0-9])",
	"nvme+([0-9])?(c+([0-9]))n+([0-9])?(p+([0-9]))",
	"@(loop|md|dm-|zram|ram|nbd|sr|mmcblk|rbd|nullb)+([0-9])?(p+([0-9]))",
	NULL,
};
static const char *const common_names[] = {
	"\\(other\\)",
	"\\(unknown\\)",
	"\\(shared\\)",
	"@(system|user|machine).slice",
	"init.scope",
	"unified",
	"iolens?(d|-archive|-record|-recorder)?(.service)",
	NULL,
};
/* They tell a cgroup's unit. */
static const char *const suffixes[] = { ".service", ".scope", ".slice", ".mount", ".socket", NULL };

static bool is_among(const char *const *names, const char *name)
{
	return word_index(names, name, UINT32_MAX) != UINT32_MAX;
}

static bool matches_any(const char *const *patterns, const char *name)
{
	while (*patterns && fnmatch(*patterns, name, FNM_EXTMATCH))
		patterns++;
	return *patterns;
}

static const struct alias *find(const struct aliases *aliases, const char *name)
{
	uint32_t hash = hash_bytes(0, name, strlen(name));

	for (struct hash_node *node = hash_chain(&aliases->table, hash); node; node = node->next)
		if (node->hash == hash && strcmp(((struct alias *)node)->name, name) == 0)
			return (struct alias *)node;
	return NULL;
}

static size_t number_of(struct aliases *aliases, const char *name)
{
	const struct alias *known = find(aliases, name);

	if (known)
		return known->number;

	struct alias *alias = xcalloc(1, sizeof(*alias));

	*BUFFER_PUSH(&aliases->all, struct alias *) = alias;
	*alias = (struct alias){ { .hash = hash_bytes(0, name, strlen(name)) },
				 xstrdup(name),
				 BUFFER_COUNT(&aliases->all, struct alias *) };
	hash_insert(&aliases->table, &alias->node);
	return alias->number;
}

static void append(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text));
}

/* A pod's cgroup keeps a UID, though not its own, by which the pod's record is found. */
static char *alias_of(struct aliases *aliases, const char *part)
{
	struct label_buffer buffer;
	const char *uid = cgroup_pod(part, &buffer), *suffix = strrchr(part, '.');
	size_t number = number_of(aliases, part);

	if (!is_among(suffixes, suffix))
		suffix = "";
	if (is_pod_uid(uid))
		return xasprintf("x%zu-pod" POD_ALIAS "%s", number, number_of(aliases, uid),
				 suffix);
	return xasprintf("x%zu%s", number, suffix);
}

/* Part by part, so that one path still lies under another. */
static void add_path(struct aliases *aliases, const char *path, const char *const *common,
		     struct buffer *out)
{
	char *copy = xstrdup(path), *rest = copy;

	for (const char *part; (part = strsep(&rest, "/"));) {
		char *alias = !*part || matches_any(common, part) ? xstrdup(part)
								  : alias_of(aliases, part);

		append(out, alias);
		append(out, rest ? "/" : "");
		free(alias);
	}
	free(copy);
}

static bool is_private(const struct aliases *aliases, const char *word)
{
	if (*word == '/')
		return fnmatch("/@(sys|proc)/*", word, FNM_EXTMATCH);

	char *first = xasprintf("%.*s", (int)strcspn(word, "/"), word);
	bool is_known = find(aliases, first);

	free(first);
	return is_known;
}

/* A sentence of the daemon's may quote a path or a name that is known from elsewhere. */
static void add_prose(struct aliases *aliases, const char *text, struct buffer *out)
{
	while (*text) {
		size_t length = strcspn(text, BETWEEN_WORDS);

		while (length > 1 && strchr(".:", text[length - 1]))
			length--;

		char *word = xasprintf("%.*s", length ? (int)length : 1, text);

		if (is_private(aliases, word))
			add_path(aliases, word, common_devices, out);
		else
			append(out, word);
		text += strlen(word);
		free(word);
	}
}

/* The path of a setting is the kernel's, but for the disk or the cgroup in it. */
static void add_setting_file(struct aliases *aliases, const char *file, struct buffer *out)
{
	bool of_disk = !fnmatch(DISKS_FOLDER "*/*", file, 0);
	const char *start = file, *end = file;

	if (of_disk) {
		start += strlen(DISKS_FOLDER);
		end = strchr(start, '/');
	} else if (!fnmatch(CGROUPS_FOLDER "/*", file, 0)) {
		start += strlen(CGROUPS_FOLDER);
		end = strrchr(start, '/');
	}
	char *name = xasprintf("%.*s", (int)(end - start), start);

	buffer_append(out, file, start - file);
	add_path(aliases, name, of_disk ? common_devices : common_names, out);
	append(out, end);
	free(name);
}

static bool has_fixed_values(const char *label)
{
	for (const struct metric *const *metric = built_in_catalogue; *metric; metric++)
		for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
			if ((*metric)->labels[i].values &&
			    same_text((*metric)->labels[i].name, label))
				return true;
	return false;
}

static void replace(struct aliases *aliases, cJSON *text, const char *field)
{
	struct buffer out = { 0 };
	const char *old = text->valuestring;

	if (is_among(prose_fields, field)) {
		add_prose(aliases, old, &out);
	} else if (same_text(field, "file")) {
		add_setting_file(aliases, old, &out);
	} else if (same_text(field, "pod")) {
		char *uid = xasprintf(POD_ALIAS, number_of(aliases, old));

		append(&out, uid);
		free(uid);
	} else if (same_text(field, "fstype")) {
		/* What follows the dot is a FUSE server's own choice. */
		buffer_append(&out, old, strcspn(old, "."));
		if (strchr(old, '.')) {
			append(&out, ".");
			add_path(aliases, strchr(old, '.') + 1, common_names, &out);
		}
	} else {
		add_path(aliases, old,
			 is_among(device_fields, field) ? common_devices : common_names, &out);
	}
	free(text->valuestring);
	text->valuestring = buffer_take_text(&out);
}

static void walk(struct aliases *aliases, cJSON *value, const char *field, bool prose)
{
	if (same_text(json_text(value, "kind"), "metric") || same_text(field, "keys"))
		return;
	if (cJSON_IsString(value) && is_among(prose_fields, field) == prose &&
	    !is_among(harmless_fields, field) && !has_fixed_values(field))
		replace(aliases, value, field);
	for (cJSON *child = value->child; child; child = child->next)
		walk(aliases, child, child->string ? child->string : field, prose);
}

void aliases_apply(struct aliases *aliases, cJSON *result)
{
	walk(aliases, result, NULL, false);
	walk(aliases, result, NULL, true);
}

void aliases_release(struct aliases *aliases)
{
	BUFFER_FOR_EACH (struct alias *, alias, &aliases->all) {
		free((*alias)->name);
		free(*alias);
	}
	buffer_release(&aliases->all);
	hash_release(&aliases->table);
}
