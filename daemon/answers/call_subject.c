// SPDX-License-Identifier: MIT
#include "daemon/answers/call_subject.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/json.h"
#include "proto/memory.h"

/* Every call is held against each in one piece. */
#define MOST_VALUES 16
#define LONGEST_VALUE 1024
#define MOST_STEPS 30000000
#define LONGEST_PID 10

const char *const subject_labels[] = { "pid", "file", "dir", NULL };

static const char *after_folder(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") ? strlen(folder) : 0;

	return !strncmp(path, folder, length) && (!path[length] || path[length] == '/')
		       ? path + length
		       : NULL;
}

/* A call's path goes through its filesystem's main mount point. NULL if this one does, too. */
static char *through_main_mount(const struct filesystems *filesystems, const char *pattern)
{
	const struct mount_point *nearest = NULL;
	const struct filesystem *holder = NULL;

	FOR_EACH_FILESYSTEM (fs, filesystems) {
		for (const struct mount_point *point = fs->points;
		     point < fs->points + fs->point_count; point++) {
			if (point->gone_ns || !after_folder(pattern, point->path) ||
			    (nearest && strlen(point->path) < strlen(nearest->path)))
				continue;
			nearest = point;
			holder = fs;
		}
	}
	const char *inner = nearest ? after_folder(nearest->root, holder->mount_root) : NULL;

	if (!inner || !strcmp(nearest->path, holder->mount))
		return NULL;
	char *folder = xasprintf("%s/%s", holder->mount, inner),
	     *literal = pattern_of_literal(folder);
	char *other = xasprintf("%s%s", literal, after_folder(pattern, nearest->path));

	free(literal);
	free(folder);
	return other;
}

/* Takes the pattern. */
static void add_path(struct buffer *patterns, enum subject_label label, char *pattern)
{
	mount_tidy(pattern);
	*BUFFER_PUSH(patterns, char *) = pattern;
	if (label == SUBJECT_DIR)
		*BUFFER_PUSH(patterns, char *) =
			xasprintf("%s/*", strcmp(pattern, "/") ? pattern : "");
}

static int parse_pid(struct buffer *patterns, const cJSON *value, struct rpc_error *error)
{
	const char *text = cJSON_GetStringValue(value);
	char number[32];

	if (cJSON_IsNumber(value)) {
		snprintf(number, sizeof(number), "%.15g", value->valuedouble);
		text = number;
	}
	if (!text || *text < '1' || text[strspn(text, "0123456789")] || strlen(text) > LONGEST_PID)
		return rpc_fail(error, RPC_INVALID_PARAMS, "`pid` must be a process's number");
	*BUFFER_PUSH(patterns, char *) = xstrdup(text);
	return 0;
}

static int parse_value(struct buffer *patterns, const struct recording *recording,
		       enum subject_label label, const cJSON *value, struct rpc_error *error)
{
	const char *text = cJSON_GetStringValue(value);

	if (label == SUBJECT_PID)
		return parse_pid(patterns, value, error);
	if (!text || (*text != '/' && *text != '*'))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`%s` must be a path that starts with / or *",
				subject_labels[label]);
	if (strlen(text) > LONGEST_VALUE)
		return rpc_fail(error, RPC_LIMIT,
				"`%s` may have %d bytes; shorten it with a wildcard",
				subject_labels[label], LONGEST_VALUE);

	char *other = through_main_mount(&recording->filesystems, text);

	add_path(patterns, label, xstrdup(text));
	if (other)
		add_path(patterns, label, other);
	return 0;
}

static int parse_values(struct buffer *patterns, const struct recording *recording,
			enum subject_label label, const cJSON *given, struct rpc_error *error)
{
	const cJSON *value;

	if (!cJSON_IsArray(given))
		return given ? parse_value(patterns, recording, label, given, error) : 0;
	if (!given->child || cJSON_GetArraySize(given) > MOST_VALUES)
		return rpc_fail(error, RPC_INVALID_PARAMS, "`%s` takes from 1 to %d values",
				subject_labels[label], MOST_VALUES);
	cJSON_ArrayForEach (value, given)
		if (parse_value(patterns, recording, label, value, error))
			return -1;
	return 0;
}

int call_subject_parse(struct call_subject *subject, const struct recording *recording,
		       const cJSON *params, struct rpc_error *error)
{
	for (int negated = 0; negated < 2; negated++)
		for (enum subject_label label = 0; label < SUBJECT_LABEL_COUNT; label++)
			if (parse_values(&subject->patterns[label][negated], recording, label,
					 json_field(json_field(params, negated ? "not" : "where"),
						    subject_labels[label]),
					 error))
				return -1;
	return 0;
}

void call_subject_release(struct call_subject *subject)
{
	for (int negated = 0; negated < 2; negated++) {
		for (enum subject_label label = 0; label < SUBJECT_LABEL_COUNT; label++) {
			BUFFER_FOR_EACH (char *, pattern, &subject->patterns[label][negated])
				free(*pattern);
			buffer_release(&subject->patterns[label][negated]);
		}
	}
}

bool call_subject_is_used(const struct call_subject *subject)
{
	for (enum subject_label label = 0; label < SUBJECT_LABEL_COUNT; label++)
		if (subject->patterns[label][0].length || subject->patterns[label][1].length)
			return true;
	return false;
}

static bool any_matches(const struct buffer *patterns, const char *value, size_t *steps)
{
	BUFFER_FOR_EACH (char *const, pattern, patterns)
		if (value && label_matches_counting(*pattern, value, steps))
			return true;
	return false;
}

enum subject_verdict call_subject_judge(const struct call_subject *subject, uint32_t pid,
					const char *path, size_t *steps)
{
	enum subject_verdict verdict = SUBJECT_KEPT;
	char digits[LONGEST_PID + 1];

	if (!call_subject_is_used(subject))
		return verdict;
	if (*steps > MOST_STEPS)
		return SUBJECT_UNDECIDED;
	snprintf(digits, sizeof(digits), "%u", pid);
	for (enum subject_label label = 0; label < SUBJECT_LABEL_COUNT; label++) {
		const struct buffer *pair = subject->patterns[label];
		const char *value = label != SUBJECT_PID ? path : pid ? digits : NULL;

		if (any_matches(&pair[1], value, steps))
			return SUBJECT_LEFT_OUT;
		if (!pair[0].length || any_matches(&pair[0], value, steps))
			continue;
		/* A path that has lost its start may have had any. */
		if (value && (label == SUBJECT_PID || *value == '/'))
			return SUBJECT_LEFT_OUT;
		verdict = SUBJECT_UNDECIDED;
	}
	return verdict;
}
