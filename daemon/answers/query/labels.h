/* SPDX-License-Identifier: MIT */
/* The labels of a metric, and their values for one series. */
#ifndef IOLENS_QUERY_LABELS_H
#define IOLENS_QUERY_LABELS_H

#include <stdbool.h>
#include <stddef.h>

#include "daemon/recording/derived.h"
#include "daemon/recording/recording.h"

enum label_id {
	LABEL_MOUNT,
	LABEL_FSTYPE,
	LABEL_DEVICE,
	LABEL_DEVNUM,
	LABEL_FSID,
	LABEL_PERSISTENT_VOLUME,
	LABEL_OWN, /* LABEL_OWN + i is the metric's labels[i] */
	LABEL_CGROUP = LABEL_OWN + METRIC_OWN_LABELS,
	LABEL_APP,
	LABEL_UNIT,
	LABEL_POD,
	LABEL_CONTAINER,
	LABEL_NAMESPACE,
	LABEL_POD_NAME,
	LABEL_COUNT,
};

/* Ends with NULL. */
struct label_names {
	const char *names[LABEL_COUNT + 1];
};

/* With `derived`, those that follow from a cgroup or a mount point are listed too. */
struct label_names metric_label_names(const struct metric *metric, bool derived);
/* NULL when the metric does not have this label. */
const char *label_name(const struct metric *metric, enum label_id label);
/* LABEL_COUNT when the metric has no label of this name. */
enum label_id label_by_name(const struct metric *metric, const char *name);
/* A wait's filesystem may be unknown, which is empty. Elsewhere an fsid of 0 is a folded one. */
const char *label_of_no_filesystem(const struct metric *metric);
/* Never NULL. Points into the key, the buffer or the recording. */
const char *label_value_of(const struct recording *recording, const struct series_key *key,
			   enum label_id label, struct label_buffer *buffer);

const char *metric_kind_name(enum metric_kind kind);
/* NULL for UNIT_NONE. */
const char *metric_unit_name(enum metric_unit unit);

#endif
