// SPDX-License-Identifier: MIT
#include "client/lib/filter.h"

#include "client/lib/text.h"
#include "proto/label.h"
#include "proto/memory.h"

#include <stdlib.h>
#include <string.h>

static bool is_utf8(const char *text)
{
	uint32_t character;
	size_t length;

	while (*text && (length = text_decode(text, &character)))
		text += length;
	return !*text;
}

/* Valid UTF-8 is taken as a label already, so that a value copied from an answer finds itself. */
void filter_add_value(cJSON *filters, const char *label, const char *value)
{
	cJSON *list = cJSON_GetObjectItemCaseSensitive(filters, label);
	char *escaped = is_utf8(value) ? NULL : label_from_name(value);

	if (!list)
		list = cJSON_AddArrayToObject(filters, label);
	cJSON_AddItemToArray(list, cJSON_CreateString(escaped ? escaped : value));
	free(escaped);
}

void filter_add_path(cJSON *where, const char *path)
{
	filter_add_value(where, "mount", path);
}

bool filter_add(cJSON *where, cJSON *where_not, const char *word)
{
	size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz_");
	bool negated = word[length] == '!';

	if (!length || word[length + negated] != '=')
		return false;
	char *label = xasprintf("%.*s", (int)length, word);

	filter_add_value(negated ? where_not : where, label, word + length + negated + 1);
	free(label);
	return true;
}

char *filter_literal(const char *value)
{
	char *pattern = xcalloc(2 * strlen(value) + 1, 1);

	for (char *out = pattern; *value; *out++ = *value++)
		if (*value == '*')
			*out++ = '\\';
	return pattern;
}

static bool any_matches(const cJSON *patterns, const char *value)
{
	const cJSON *pattern;

	cJSON_ArrayForEach (pattern, patterns)
		if (label_matches(pattern->valuestring, value ? value : ""))
			return true;
	return false;
}

bool filter_accepts(const cJSON *params, const char *label, const char *value)
{
	const cJSON *wanted = json_field(json_field(params, "where"), label);

	return (!wanted || any_matches(wanted, value)) &&
	       !any_matches(json_field(json_field(params, "not"), label), value);
}

bool label_is_who(const char *label)
{
	static const char *const who[] = { "cgroup", "app", "unit", "pod", "container" };

	for (size_t i = 0; i < ARRAY_SIZE(who); i++)
		if (text_equal(label, who[i]))
			return true;
	return false;
}
