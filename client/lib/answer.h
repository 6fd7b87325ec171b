/* SPDX-License-Identifier: MIT */
/* Reading the results of `query`, `metrics` and `mounts`. Any argument may be NULL. */
#ifndef IOLENS_ANSWER_H
#define IOLENS_ANSWER_H

#include "client/lib/connection.h"

#include <stdbool.h>

const char *row_label(const cJSON *row, const char *label);
const cJSON *first_row(const cJSON *result);
/* The row after `after` (NULL: the first) that agrees with `labels` on every label both have. */
const cJSON *next_row_like(const cJSON *result, const cJSON *labels, const cJSON *after);
/* The first such row that also has this value for one more label. */
const cJSON *row_with(const cJSON *result, const cJSON *labels, const char *label,
		      const char *value);
/*
 * A count, sum or rate of that row; label may be NULL. Without such a row it is 0 if the result
 * measured those labels in full, and NAN if not.
 */
double amount_with(const cJSON *result, const cJSON *labels, const char *label, const char *value,
		   const char *stat);
/* Whether the result exists, and anything was measured in its span. */
bool was_measured(const cJSON *result);

/* False for the likes of /proc, of which a host has dozens and a container host hundreds. */
bool filesystem_holds_data(const cJSON *filesystem);
/* For a filesystem from `mounts`: it is mounted, or is what a mount point meant in the result. */
bool filesystem_is_present_or_named(const cJSON *filesystem, const cJSON *result);
/* For one that the filters pick, and a query by fsid: it has rows, or it is to be shown as idle. */
bool filesystem_is_in_answer(const cJSON *filesystem, const cJSON *result);
/* Whether its having no rows means that nothing happened on it. */
bool filesystem_was_watched(const cJSON *filesystem, const cJSON *params, const cJSON *result);
/* Whether a disk is beneath a filesystem that a `mounts` request picked. True without a filter. */
bool disk_is_picked(const struct request *mounts, const cJSON *result, const char *disk);

/* The item of a list whose field has this text. The list must not change afterwards. */
const cJSON *find_by(const cJSON *list, const char *field, const char *text);
const cJSON *catalogue_metric(const cJSON *catalogue, const char *metric);
/* The unit of a metric's values: some differ by label, as given by the row or the filters. */
const char *catalogue_unit(const cJSON *metric, const cJSON *params, const cJSON *row);

#endif
