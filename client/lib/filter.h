/* SPDX-License-Identifier: MIT */
/* Filters as the protocol takes them: objects from a label to a list of values. */
#ifndef IOLENS_FILTER_H
#define IOLENS_FILTER_H

#include "proto/json.h"

#include <stdbool.h>

#define FILESYSTEM_LABELS "mount,fstype,device,devnum,fsid,persistentvolume"
#define WHO_LABELS "cgroup,app,unit,pod,container,namespace,pod_name"

/* Adds label=value to where, or label!=value to where_not. False when the word is neither. */
bool filter_add(cJSON *where, cJSON *where_not, const char *word);
/* A path's bytes as a `mount` filter. */
void filter_add_path(cJSON *where, const char *path);
/* Whether a value passes a request's filters on one label. Not for `mount`: ask the daemon. */
bool filter_accepts(const cJSON *params, const char *label, const char *value);
/* These thin out a request's `where` and `not`. labels is a list such as "mount,disk". */
void filter_keep_labels(cJSON *params, const char *labels);
void filter_drop_labels(cJSON *params, const char *labels);
/* Replaces the filters on a label by one value. */
void filter_set(cJSON *params, const char *label, const char *value);
/* Whether a request filters or groups by any of these labels. */
bool params_use_labels(const cJSON *params, const char *labels);
/* A request's filters as they are written: "mount=/data op!=read". Release with free(). */
char *filter_describe(const cJSON *params);
/* Whether the label is the cgroup, the app or one derived from them. */
bool label_is_who(const char *label);

#endif
