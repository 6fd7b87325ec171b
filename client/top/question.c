// SPDX-License-Identifier: MIT
#include "client/top/question.h"

#include "proto/label.h"
#include "proto/memory.h"

#include <stdlib.h>
#include <string.h>

const struct pane_kind pane_kinds[PANE_COUNT] = {
	[PANE_FILESYSTEMS] = { "FILESYSTEM", "fsid", "fs.latency", .bytes_metric = "fs.bytes" },
	[PANE_DISKS] = { "DISK", "disk", "block.latency", .bytes_metric = "block.size" },
	[PANE_APPS] = { "APP", "app", "fs.latency", .bytes_metric = "fs.bytes" },
	[PANE_UNITS] = { "UNIT", "unit", "fs.latency", .bytes_metric = "fs.bytes" },
	[PANE_PROCESSES] = { "PROCESS", "pid", .method = "processes" },
	[PANE_FILES] = { "FILE", "file", .method = "files" },
};

static char *copy_of(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

struct question question_copy(const struct question *question)
{
	struct question copy = *question;

	copy.name = copy_of(question->name);
	copy.key = copy_of(question->key);
	copy.instance = copy_of(question->instance);
	return copy;
}

void question_clear(struct question *question)
{
	free(question->name);
	free(question->key);
	free(question->instance);
	question->name = question->key = question->instance = NULL;
}

bool same_subject(const struct question *a, const struct question *b)
{
	return a->window == b->window && a->end == b->end && a->op == b->op &&
	       same_text(a->key, b->key) && (!a->key || a->pane == b->pane);
}

bool same_question(const struct question *a, const struct question *b)
{
	return same_subject(a, b) && a->sort == b->sort && !strcmp(a->search, b->search) &&
	       a->screen == b->screen && a->first_pane == b->first_pane &&
	       a->end_pane == b->end_pane && a->steps == b->steps && a->enablings == b->enablings;
}

bool question_has_findings(const struct question *question)
{
	return question->screen != SCREEN_ENTRY ||
	       (question->pane != PANE_DISKS && !pane_kinds[question->pane].method);
}

void answers_free(struct answers *answers)
{
	if (!answers)
		return;
	question_clear(&answers->question);
	requests_clear(answers->requests, answers->count);
	cJSON_Delete(answers->caveats);
	free(answers->notice);
	free(answers);
}

const cJSON *finding_culprit(const cJSON *finding)
{
	const cJSON *holder = cJSON_GetArrayItem(json_field(finding, "holders"), 0);
	const cJSON *neighbour = cJSON_GetArrayItem(json_field(finding, "neighbours"), 0);

	return holder ? holder : neighbour ? neighbour : json_field(finding, "own_load");
}

const cJSON *finding_victim(const cJSON *finding)
{
	return cJSON_GetArrayItem(json_field(finding, "waiters"), 0);
}
