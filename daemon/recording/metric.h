/* SPDX-License-Identifier: MIT */
/* A metric as the catalogue declares it: one constant, identified by its address. */
#ifndef IOLENS_METRIC_H
#define IOLENS_METRIC_H

#include <stdbool.h>
#include <string.h>

#include "proto/names.h"

enum metric_kind {
	METRIC_HISTOGRAM,
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_RATIO,
};

enum metric_unit {
	UNIT_NONE, /* of a label value: the metric's own unit */
	UNIT_COUNT,
	UNIT_NS,
	UNIT_BYTES,
	UNIT_RATIO,
};

enum metric_who {
	WHO_NONE,
	WHO_CGROUP,
	WHO_CGROUP_AND_APP,
};

struct label_value {
	const char *name;
	enum metric_unit unit;
	const char *description; /* may be NULL */
};

#define AS_LABEL_VALUE(id, word) { .name = (word) },

struct metric_label {
	const char *name;
	/* Ends with an entry without a name. NULL when any value can occur. */
	const struct label_value *values;
	/* The values cannot be added up: a query must group by this label or select one. */
	bool distinct;
};

#define METRIC_OWN_LABELS 3

/* The sum of a counter's series whose first own label is in `values` (NULL-ended; NULL: all). */
struct ratio_term {
	const struct metric *counter;
	const char *const *values;
};

struct metric {
	const char *name;
	const char *description;
	enum metric_kind kind;
	enum metric_unit unit;
	enum collector_id collector;
	bool by_filesystem; /* has the labels mount, fstype, device, devnum and fsid */
	enum metric_who who;
	/* One named "disk" lets a mount filter pick the disks beneath a filesystem. */
	struct metric_label labels[METRIC_OWN_LABELS];
	/* Their values come and go, so the running totals let a series go once one of them has. */
	bool labels_expire;
	/* A ratio is worked out at query time, capped at 1, and null when the denominator is 0. */
	struct ratio_term numerator, denominator;
};

/* One of the fixed values of its first label. */
static inline const char *metric_value_name(const struct metric *metric, size_t index)
{
	return metric->labels[0].values[index].name;
}

static inline bool metric_is_by_volume(const struct metric *metric)
{
	return metric->labels[0].name && strcmp(metric->labels[0].name, "volume") == 0;
}

/* Whether its first label is a disk or a volume, so that a mount filter can pick those beneath. */
static inline bool metric_is_by_disk(const struct metric *metric)
{
	return metric_is_by_volume(metric) ||
	       (metric->labels[0].name && strcmp(metric->labels[0].name, "disk") == 0);
}

#endif
