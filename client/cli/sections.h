/* SPDX-License-Identifier: MIT */
/* Tables that each show one metric's rows, with columns joined from related metrics. */
#ifndef IOLENS_SECTIONS_H
#define IOLENS_SECTIONS_H

#include "client/cli/view.h"

#define MOST_COLUMNS 9
#define MOST_SECTIONS 3

#define SORT_OPTION                                                                                \
	{                                                                                          \
		"sort", "STAT", "largest first: count, rate, sum, mean, p50, p99, max..."          \
	}
#define LIMIT_OPTION                                                                               \
	{                                                                                          \
		"limit", "N", "show at most N rows"                                                \
	}

/* labels are those of the table's row. */
typedef void column_cell(struct table *table, const cJSON *result, const cJSON *labels,
			 const char *stat);

column_cell stat_cell, count_cell;
/* A sum for each second measured. */
column_cell bandwidth_cell, frequency_cell;
/* Time in each second, as a share of one CPU. */
column_cell load_cell;
/* The largest cause and its share; the column is also by "cause". */
column_cell cause_cell;

struct column {
	const char *heading;
	const char *metric; /* NULL for the section's own */
	const char *stat;
	column_cell *cell;
	const char *also_by;
	double adds_rows_from; /* if not 0, a row with this much is shown for its own sake */
};

#define OWN_COLUMN(name)                                                                           \
	{                                                                                          \
		.heading = (name), .stat = (name), .cell = stat_cell                               \
	}
#define LATENCY_COLUMNS                                                                            \
	OWN_COLUMN("count"), OWN_COLUMN("rate"), OWN_COLUMN("p50"), OWN_COLUMN("p99"),             \
		OWN_COLUMN("max")

struct section {
	const char *title, *idle, *metric;
	const char *by;         /* --by adds to these */
	const char *default_by; /* and replaces these */
	const char *sort;
	int limit;
	bool may_be_absent; /* most hosts have none of these, so a refusal is no news */
	bool is_of_calls;   /* of which some hooks miss a few kinds */
	bool has_own_ops;   /* no other section has its operations */
	/* Operations that only the command's other sections have. Ends with NULL; may be NULL. */
	const char *const *foreign_ops;
	struct column columns[MOST_COLUMNS + 1];
};

/*
 * Asks, together with whatever the view holds, and prints. The first section that the filters leave
 * something of is always shown, and is all of JSON and CSV; the others are shown if they have
 * rows. The list ends with NULL. Returns the exit code.
 */
int sections_show(struct view *view, const struct section *const *sections);
/* The same, for a command that has nothing to add. */
int sections_run(struct invocation *invocation, const struct section *const *sections);

#endif
