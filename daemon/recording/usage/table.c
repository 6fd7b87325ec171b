// SPDX-License-Identifier: MIT
#include "daemon/recording/usage/table.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/recording/call_log.h"
#include "proto/label.h"
#include "proto/memory.h"

/* What the allocator adds to each string. */
#define STRING_OVERHEAD 24

const char *const usage_of_words[] = { "files", "processes", NULL };
const char *const usage_figure_words[] = {
	"time",    "calls",    "read_bytes", "write_bytes",     "fsyncs",           "longest",
	"blocked", "cpu_time", "runq_time",  "disk_read_bytes", "disk_write_bytes", NULL,
};
const char *const usage_kind_words[] = { "other", "named", "unnamed", "hidden", "error", NULL };

void usage_figures_add(struct usage_figures *sum, const struct usage_figures *more)
{
	for (enum usage_figure i = 0; i < USAGE_FIGURE_COUNT; i++)
		sum->of[i] = i == USAGE_LONGEST ? MAX(sum->of[i], more->of[i])
						: sum->of[i] + more->of[i];
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		sum->blocked_ns[cause] += more->blocked_ns[cause];
}

void usage_figures_raise(struct usage_figures *most, const struct usage_figures *other)
{
	for (enum usage_figure i = 0; i < USAGE_FIGURE_COUNT; i++)
		most->of[i] = MAX(most->of[i], other->of[i]);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		most->blocked_ns[cause] = MAX(most->blocked_ns[cause], other->blocked_ns[cause]);
}

void usage_take_names(struct usage_entry *entry, const struct usage_entry *other)
{
	bool is_later = other->named_ns >= entry->named_ns;

	entry->has_links |= other->has_links;
	entry->gone |= other->gone;
	entry->renamed |= other->renamed || (entry->name && other->name && !entry->has_links &&
					     strcmp(entry->name, other->name) != 0);
	if (other->thread && (is_later || !entry->thread))
		entry->thread = other->thread;
	if (other->parent && (is_later || !entry->parent))
		entry->parent = other->parent;
	if (other->name && (is_later || !entry->name)) {
		entry->name = other->name;
		entry->named_ns = other->named_ns;
	}
}

struct usage_entry usage_hidden(const struct usage_entry *entry)
{
	bool has_identity = entry->kind == USAGE_NAMED || entry->kind == USAGE_UNNAMED;

	return (struct usage_entry){ .kind = has_identity ? USAGE_HIDDEN : entry->kind,
				     .fsid = entry->fsid,
				     .uid = UID_HIDDEN,
				     .cgroup = entry->cgroup,
				     .app = entry->app,
				     .figures = entry->figures };
}

char *usage_directory_of(const char *path)
{
	const char *slash = path ? strrchr(path, '/') : NULL;

	return slash ? xasprintf("%.*s", (int)MAX(slash - path, 1), path) : NULL;
}

static uint32_t hash_of(const struct usage_entry *entry)
{
	uint64_t hash = hash_mix(hash_mix(entry->kind, entry->number), entry->lifetime);

	hash = hash_mix(hash_mix(hash, (uint64_t)entry->fsid << 32 | entry->part), entry->uid);
	if (entry->kind == USAGE_OTHER && entry->name)
		hash = hash_bytes(hash, entry->name, strlen(entry->name));
	hash = hash_bytes(hash, entry->cgroup, strlen(entry->cgroup));
	return hash_bytes(hash, entry->app, strlen(entry->app));
}

static bool has_same_key(const struct usage_entry *a, const struct usage_entry *b)
{
	return a->kind == b->kind && a->fsid == b->fsid && a->number == b->number &&
	       a->lifetime == b->lifetime && a->part == b->part && a->uid == b->uid &&
	       a->inspector_gid == b->inspector_gid && !strcmp(a->app, b->app) &&
	       !strcmp(a->cgroup, b->cgroup) &&
	       (a->kind != USAGE_OTHER || a->name == b->name || same_text(a->name, b->name));
}

static const char *copy_of(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

/* `*text` may have just been pointed at another's string. */
static void own_again(const char **text, const char *owned)
{
	if (*text == owned || same_text(*text, owned)) {
		*text = owned;
		return;
	}
	*text = copy_of(*text);
	free((char *)owned);
}

static void merge(struct usage_entry *known, const struct usage_entry *entry)
{
	const char *name = known->name, *thread = known->thread;

	usage_figures_add(&known->figures, &entry->figures);
	usage_take_names(known, entry);
	own_again(&known->name, name);
	own_again(&known->thread, thread);
}

void usage_add(struct usage_table *table, const struct usage_entry *entry)
{
	uint32_t hash = hash_of(entry);

	for (struct hash_node *node = hash_chain(&table->index, hash); node; node = node->next)
		if (node->hash == hash && has_same_key((struct usage_entry *)node, entry)) {
			merge((struct usage_entry *)node, entry);
			return;
		}

	size_t cgroup_size = strlen(entry->cgroup) + 1, app_size = strlen(entry->app) + 1;
	struct usage_entry *copy = xcalloc(1, sizeof(*copy) + cgroup_size + app_size);

	*copy = *entry;
	copy->node = (struct hash_node){ .hash = hash };
	copy->cgroup = memcpy(copy + 1, entry->cgroup, cgroup_size);
	copy->app = memcpy((char *)(copy + 1) + cgroup_size, entry->app, app_size);
	copy->name = copy_of(entry->name);
	copy->thread = copy_of(entry->thread);
	hash_insert(&table->index, &copy->node);
	*BUFFER_PUSH(&table->entries, struct usage_entry *) = copy;
}

static size_t bytes_of(const char *text)
{
	return text ? strlen(text) + STRING_OVERHEAD : 0;
}

size_t usage_bytes(const struct usage_table *table)
{
	size_t bytes = table->entries.size + table->index.size * sizeof(void *);

	FOR_EACH_USAGE (entry, table)
		bytes += sizeof(*entry) + bytes_of(entry->cgroup) + strlen(entry->app) +
			 bytes_of(entry->name) + bytes_of(entry->thread);
	return bytes;
}

void usage_clear(struct usage_table *table)
{
	FOR_EACH_USAGE (entry, table) {
		free((char *)entry->name);
		free((char *)entry->thread);
		free(entry);
	}
	buffer_release(&table->entries);
	hash_release(&table->index);
	*table = (struct usage_table){ 0 };
}
