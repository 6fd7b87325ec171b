// SPDX-License-Identifier: MIT
#include "daemon/config/apps.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/config/values.h"
#include "proto/label.h"
#include "proto/memory.h"

/* The kernel keeps this much of a process's name. */
#define PROCESS_NAME_BYTES 15
#define GROUP_NAME_BYTES 63
/* Each new process name is tried against them all. */
#define MAX_PATTERNS 4096

static struct app_group *group_named(struct config *config, const char *name)
{
	for (size_t i = 0; i < config->app_count; i++)
		if (strcmp(config->apps[i].name, name) == 0)
			return &config->apps[i];
	config->apps = xreallocarray(config->apps, config->app_count + 1, sizeof(*config->apps));
	config->apps[config->app_count] = (struct app_group){ .name = xstrdup(name) };
	return &config->apps[config->app_count++];
}

static void add_pattern(struct app_group *group, const char *text)
{
	char *pattern = xstrdup(text);

	/* In full, a long name would never match. */
	if (*text != '/' && strcspn(text, "*\\") > PROCESS_NAME_BYTES) {
		char *cut = pattern;

		cut[PROCESS_NAME_BYTES] = '\0';
		pattern = label_from_name(cut);
		free(cut);
	}
	group->patterns =
		xreallocarray(group->patterns, group->pattern_count + 1, sizeof(*group->patterns));
	group->patterns[group->pattern_count++] = pattern;
}

static size_t pattern_total(const struct config *config)
{
	size_t total = 0;

	for (size_t i = 0; i < config->app_count; i++)
		total += config->apps[i].pattern_count;
	return total;
}

static bool has_lone_star(const char *text)
{
	for (const char *star = strchr(text, '*'); star; star = strchr(star + 1, '*'))
		if ((star == text || star[-1] == ' ') && (!star[1] || star[1] == ' '))
			return true;
	return false;
}

/* Quotes around the whole value hold a list, or one name with a space. Either is meant to match. */
static char *open_outer_quotes(struct app_group *group, char *list)
{
	char *inner = unquote(list);

	if (inner == list || !strchr(inner, ' ') || strpbrk(inner, "\"',"))
		return inner;
	if (has_lone_star(inner)) {
		add_pattern(group, inner);
		return inner + strlen(inner);
	}
	if (strcspn(inner, "*/") >= strcspn(inner, " ") &&
	    strcspn(inner, " ") < PROCESS_NAME_BYTES && !strstr(inner, " /"))
		add_pattern(group, inner);
	return inner;
}

char *apps_add(struct config *config, const char *name, char *list)
{
	if (!*name || strlen(name) > GROUP_NAME_BYTES)
		return xasprintf(
			"a group needs a name of 1 to %d bytes, as in: database = postgres* mysqld",
			GROUP_NAME_BYTES);
	if (strcmp(name, LABEL_OTHER) == 0)
		return xstrdup(
			LABEL_OTHER
			" stands for what could not be attributed; give the group another name");

	struct app_group *group = group_named(config, name);
	size_t count_before = group->pattern_count;

	list = open_outer_quotes(group, list);
	for (const char *word; (word = next_word(&list));)
		if (*word)
			add_pattern(group, word);
	if (*list)
		return xasprintf("the quote in %.80s is not closed; add the second one", list);
	if (group->pattern_count == count_before)
		return xasprintf(
			"the group %s is empty; list process names or cgroup paths after the =",
			name);
	if (pattern_total(config) > MAX_PATTERNS)
		return xasprintf("[apps] has more than %d patterns; join some with *",
				 MAX_PATTERNS);
	return NULL;
}
