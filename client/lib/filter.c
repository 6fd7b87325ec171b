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
static void filter_add_value(cJSON *filters, const char *label, const char *value)
{
	cJSON *list = cJSON_GetObjectItemCaseSensitive(filters, label);
	char *pattern = is_utf8(value) ? xstrdup(value) : label_from_name(value);

	if (text_equal(label, "mount"))
		mount_tidy(pattern);
	if ((text_equal(label, "disk") || text_equal(label, "volume")) &&
	    !strncmp(pattern, "/dev/", strlen("/dev/")))
		memmove(pattern, pattern + strlen("/dev/"), strlen(pattern) - strlen("/dev/") + 1);
	if (!list)
		list = cJSON_AddArrayToObject(filters, label);
	cJSON_AddItemToArray(list, cJSON_CreateString(pattern));
	free(pattern);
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

static bool is_listed(const char *label, const char *labels)
{
	size_t length = strlen(label);

	for (const char *at = labels; *at; at += strspn(at, ",")) {
		size_t listed = strcspn(at, ",");

		if (listed == length && !strncmp(at, label, length))
			return true;
		at += listed;
	}
	return false;
}

bool label_is_who(const char *label)
{
	return label && is_listed(label, WHO_LABELS);
}

static const char *const filter_names[] = { "where", "not" };

static void thin_out(cJSON *params, const char *labels, bool keep_listed)
{
	for (size_t i = 0; i < ARRAY_SIZE(filter_names); i++) {
		cJSON *filters = cJSON_GetObjectItemCaseSensitive(params, filter_names[i]);

		for (cJSON *filter = filters ? filters->child : NULL, *next; filter;
		     filter = next) {
			next = filter->next;
			if (is_listed(filter->string, labels) != keep_listed)
				cJSON_Delete(cJSON_DetachItemViaPointer(filters, filter));
		}
	}
}

void filter_keep_labels(cJSON *params, const char *labels)
{
	thin_out(params, labels, true);
}

void filter_drop_labels(cJSON *params, const char *labels)
{
	thin_out(params, labels, false);
}

void filter_set(cJSON *params, const char *label, const char *value)
{
	cJSON *where = cJSON_GetObjectItemCaseSensitive(params, "where");

	filter_drop_labels(params, label);
	filter_add_value(where ? where : cJSON_AddObjectToObject(params, "where"), label, value);
}

bool params_use_labels(const cJSON *params, const char *labels)
{
	const cJSON *item;

	for (size_t i = 0; i < ARRAY_SIZE(filter_names); i++)
		cJSON_ArrayForEach (item, json_field(params, filter_names[i]))
			if (is_listed(item->string, labels))
				return true;
	cJSON_ArrayForEach (item, json_field(params, "by"))
		if (is_listed(item->valuestring, labels))
			return true;
	return false;
}

char *filter_describe(const cJSON *params)
{
	char *text = xstrdup("");
	const cJSON *filter, *value;

	for (size_t i = 0; i < ARRAY_SIZE(filter_names); i++)
		cJSON_ArrayForEach (filter, json_field(params, filter_names[i]))
			cJSON_ArrayForEach (value, filter)
				text_append(&text, "%s%s%s=%s", *text ? " " : "", filter->string,
					    i ? "!" : "", value->valuestring);
	return text;
}
