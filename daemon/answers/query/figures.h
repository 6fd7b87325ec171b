/* SPDX-License-Identifier: MIT */
/* From samples added up to the figures of a row or a point. */
#ifndef IOLENS_QUERY_FIGURES_H
#define IOLENS_QUERY_FIGURES_H

#include "daemon/answers/query/query.h"
#include "daemon/recording/store/histogram.h"

/* Starts zeroed. */
struct tally {
	uint64_t count, sum; /* as in struct figures; a gauge's latest value is in sum */
	uint64_t max;        /* gauge */
	size_t step;         /* gauge: the planned step that its latest value is from, from 1 */
	struct histogram histogram;
};

/* What a row's span, or a point's, has in common for every row. */
struct extent {
	double covered;
	size_t last_step; /* the last one that was measured, from 1 */
};

/* clang-format off */
#define FIELDS(X) X(FIELD_COUNT, "count") X(FIELD_RATE, "rate") X(FIELD_SUM, "sum") \
	X(FIELD_MEAN, "mean") X(FIELD_P50, "p50") X(FIELD_P90, "p90") X(FIELD_P95, "p95") \
	X(FIELD_P99, "p99") X(FIELD_P999, "p999") X(FIELD_MAX, "max") X(FIELD_VALUE, "value") \
	X(FIELD_RATIO, "value") X(FIELD_OVER, "over") X(FIELD_OVER_SHARE, "over_share")
enum field { FIELDS(AS_ENUM) FIELD_NONE };
/* clang-format on */

struct field_value {
	bool known, whole;
	uint64_t integer; /* when it is whole */
	double number;
};

extern const char *const field_names[];

/* The fields of a row, in order. Ends with FIELD_NONE. */
const enum field *kind_fields(enum metric_kind kind, bool with_over);
struct field_value field_of(const struct figures *figures, enum metric_kind kind, enum field field);

/* The bucket whose upper edge is nearest to the value. */
uint32_t nearest_edge_bucket(uint64_t value);
/* `over` counts what is in the buckets after over_bucket. */
struct figures tally_figures(const struct tally *tally, const struct metric *metric,
			     struct extent extent, uint32_t over_bucket);
void tally_clear(struct tally *tally);

#endif
