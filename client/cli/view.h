/* SPDX-License-Identifier: MIT */
/* A view: several requests in one round trip, and the warnings that go with their answers. */
#ifndef IOLENS_VIEW_H
#define IOLENS_VIEW_H

#include "client/lib/command.h"
#include "client/lib/table.h"

#define VIEW_MOST_REQUESTS 20

#define CSV_OPTION                                                                                 \
	{                                                                                          \
		"csv", NULL, "print CSV, in base units"                                            \
	}
#define OVER_OPTION                                                                                \
	{                                                                                          \
		"over", "VALUE", "also count what is above this, such as 10ms or 64K"              \
	}

struct view {
	struct invocation *invocation;
	struct request requests[VIEW_MOST_REQUESTS];
	const char *names[VIEW_MOST_REQUESTS];
	size_t count;
	cJSON *caveats;
	bool has_printed;
	bool has_named_filesystems;
	bool has_untimed_waits; /* which tell when a gap in the hooks matters */
	const char *narrower;   /* how to ask about less than a path's whole filesystem, or NULL */
};

void view_init(struct view *view, struct invocation *invocation);
/* name is the answer's key in view_print_json(). Takes params. */
struct request *view_add(struct view *view, const char *name, const char *method, cJSON *params);
/* A query with the command line's filters and times, named after its metric. by may be NULL. */
struct request *view_query(struct view *view, const char *metric, const char *by);
/* The filesystems that another request's filters pick in its span. For --json, all of them. */
struct request *view_mounts(struct view *view, const struct request *question);
/* For a method that does not itself tell of a cgroup or an app that was never seen. */
void view_check_names(struct view *view);
/* Returns 0 if `needed` was answered, or reports why not and returns the exit code. */
int view_ask(struct view *view, const struct request *needed);
/* One object with every result by name. One that failed is {"error": {"code", "message"}}. */
void view_print_json(const struct view *view);
/* Queues the warnings for a query's answer. */
void view_warn(struct view *view, const struct request *query);
/* For view_warn_untimed(): the system call that was blocked longest outside the timed calls. */
struct request *view_untimed_waits(struct view *view);
/* Queues a warning if calls that the query's hooks miss were slow, or could have been unnoticed. */
void view_warn_untimed(struct view *view, const struct request *query, const struct request *waits);
/* Prints the warnings, releases everything, and returns status. */
int view_finish(struct view *view, int status);

/* Whether --csv was given. */
bool view_is_csv(const struct view *view);
/*
 * A heading after a blank line, with the span of `result` unless that is NULL, and then what
 * view_print_subject() says. Not in CSV.
 */
void view_heading(struct view *view, const cJSON *result, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* What each path was taken to mean, and any unmounted filesystem that the result is about. */
void view_print_subject(struct view *view, const cJSON *result);
/* " with mount=/data op=read", or "". Release with free(). */
char *with_filters(const cJSON *params);
/* Prints why a request has no result, and returns whether it has one. */
bool view_explain(const struct request *request);
/* What to say for a table without rows: `idle`, unless nothing was measured. */
const char *view_empty_text(const cJSON *result, const char *idle);

/* Copies --sort, --limit and --over into params. Returns 0, or reports and returns the exit code.
 */
int add_query_options(const struct invocation *invocation, cJSON *params);
/* Checks that --over was meant in the unit that the result turned out to have. The same return. */
int check_over_unit(const struct invocation *invocation, const struct request *query);
/* Reports a name that the catalogue lacks, and returns the exit code. */
int refuse_metric(const struct invocation *invocation, const cJSON *catalogue, const char *name);
/* Fails, naming the valid ones, unless the result's only row has this field. */
int check_stat(const cJSON *result, const char *stat, struct failure *failure);

#endif
