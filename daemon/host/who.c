// SPDX-License-Identifier: MIT
#include "daemon/host/who.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/host/cgroups.h"
#include "daemon/recording/store/hash.h"
#include "proto/buffer.h"
#include "proto/clock.h"
#include "proto/memory.h"

#define NO_GROUP UINT32_MAX
/* Past this many process names, they are all forgotten and matched anew. */
#define MOST_NAMES 16384

struct pattern {
	const char *text;
	uint32_t literal_bytes; /* at its start */
	uint32_t group;
};

struct known_name {
	struct hash_node node;
	uint32_t group;
	char text[];
};

static const struct app_group *apps;
static struct buffer cgroup_patterns, name_patterns; /* of struct pattern, by group */
static uint32_t patterns_number;
static struct hash_table known_names;
static uint64_t seed;

static void forget_names(void)
{
	for (uint32_t slot = 0; slot < known_names.size; slot++)
		for (struct hash_node *node = known_names.slots[slot], *next; node; node = next) {
			next = node->next;
			free(node);
		}
	hash_release(&known_names);
}

void who_use_groups(const struct app_group *groups, size_t count)
{
	apps = groups;
	patterns_number++;
	seed = monotonic_ns();
	forget_names();
	buffer_release(&cgroup_patterns);
	buffer_release(&name_patterns);
	for (uint32_t group = 0; group < count; group++)
		for (size_t i = 0; i < groups[group].pattern_count; i++) {
			const char *text = groups[group].patterns[i];

			*BUFFER_PUSH(*text == '/' ? &cgroup_patterns : &name_patterns,
				     struct pattern) =
				(struct pattern){ text, strcspn(text, "*\\"), group };
		}
}

static uint32_t first_match(const struct buffer *patterns, const char *label)
{
	BUFFER_FOR_EACH (const struct pattern, pattern, patterns)
		if (strncmp(pattern->text, label, pattern->literal_bytes) == 0 &&
		    label_matches(pattern->text + pattern->literal_bytes,
				  label + pattern->literal_bytes))
			return pattern->group;
	return NO_GROUP;
}

static uint32_t group_of_cgroup(struct cgroup_name *cgroup)
{
	if (!cgroup)
		return NO_GROUP;
	if (cgroup->patterns_number != patterns_number)
		cgroup->group = first_match(&cgroup_patterns, cgroup->label);
	cgroup->patterns_number = patterns_number;
	return cgroup->group;
}

static uint32_t group_of_name(const char *name)
{
	if (!name_patterns.length)
		return NO_GROUP;
	size_t length = strlen(name);
	uint32_t hash = hash_bytes(seed, name, length);

	for (struct hash_node *node = hash_chain(&known_names, hash); node; node = node->next)
		if (node->hash == hash && strcmp(((struct known_name *)node)->text, name) == 0)
			return ((struct known_name *)node)->group;
	if (known_names.count == MOST_NAMES)
		forget_names();

	struct known_name *known = xcalloc(1, sizeof(*known) + length + 1);

	known->node.hash = hash;
	known->group = first_match(&name_patterns, name);
	memcpy(known->text, name, length + 1);
	hash_insert(&known_names, &known->node);
	return known->group;
}

void who_label(struct who_labels *labels, const struct who *who)
{
	char comm[sizeof(who->comm) + 1] = { 0 };

	if (!who->cgroup_id || who->cgroup_id == WHO_FOLDED) {
		labels->cgroup = labels->app = who->cgroup_id ? LABEL_OTHER : "";
		return;
	}
	struct cgroup_name *cgroup = cgroup_by_id(who->cgroup_id);

	memcpy(comm, who->comm, sizeof(who->comm));
	label_escape(labels->name, comm);
	labels->cgroup = cgroup ? cgroup->label : LABEL_OTHER;

	uint32_t by_cgroup = group_of_cgroup(cgroup), by_name = group_of_name(labels->name);
	uint32_t first = MIN(by_cgroup, by_name);

	labels->app = first == NO_GROUP ? labels->name : apps[first].name;
}
