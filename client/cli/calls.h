/* SPDX-License-Identifier: MIT */
/* What `iolens slow`, `stuck` and `why` share. */
#ifndef IOLENS_CALLS_H
#define IOLENS_CALLS_H

#include "client/cli/view.h"
#include "client/lib/call_text.h"

#define REDACT_OPTION                                                                              \
	{                                                                                          \
		"redact", NULL, "leave out paths and pids, for output that will be shared"         \
	}

#define NARROWER_THAN_A_MOUNT "For less, use file= or dir=."
#define CALL_FILTERS_HELP                                                                          \
	"Besides the labels of fs.latency, it takes pid=N, file=PATH and dir=PATH.\n"

/* The command line's filters and times, and --redact. */
cJSON *call_params(const struct invocation *invocation);
/*
 * Subscribes and prints each result. It outlasts the daemon, and returns the exit code when the
 * reader has gone. Paths in params must be resolved.
 */
int follow_topic(const struct view *view, const char *topic, cJSON *params,
		 void (*print_start)(const struct view *view),
		 void (*print_result)(const struct view *view, const cJSON *result));

/* fields ends with NULL; "holder.pid" names a field within a field. */
void print_csv_heading(const char *const *fields);
void print_csv_row(const char *const *fields, const cJSON *object);
void print_csv_list(const char *const *fields, const cJSON *list);

/* A whole number as the daemon gave it, or NULL. */
const char *digits_of(const cJSON *object, const char *field);
/* A call's path, or why there is none. */
const char *call_file(const cJSON *call);
/* Leaves out what a narrow terminal can best do without, for these calls. */
void shed_call_columns(struct table *table, const cJSON *calls);
/* A line below the call's row, if it waited for a lock whose holder is known. */
void note_holder(struct table *table, const cJSON *call);
/* Queues the warnings that apply to any list of calls. */
void warn_about_calls(struct view *view, const cJSON *result);

#endif
