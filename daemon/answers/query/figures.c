// SPDX-License-Identifier: MIT
#include "daemon/answers/query/figures.h"

#include <sys/param.h>

#include "proto/memory.h"

const char *const field_names[] = { FIELDS(AS_NAME) NULL };

#define HISTOGRAM_FIELDS                                                                           \
	FIELD_COUNT, FIELD_RATE, FIELD_SUM, FIELD_MEAN, FIELD_P50, FIELD_P90, FIELD_P95,           \
		FIELD_P99, FIELD_P999, FIELD_MAX

const enum field *kind_fields(enum metric_kind kind, bool with_over)
{
	static const enum field fields[][FIELD_NONE] = {
		[METRIC_HISTOGRAM] = { HISTOGRAM_FIELDS, FIELD_NONE },
		[METRIC_COUNTER] = { FIELD_SUM, FIELD_RATE, FIELD_NONE },
		[METRIC_GAUGE] = { FIELD_VALUE, FIELD_MAX, FIELD_NONE },
		[METRIC_RATIO] = { FIELD_RATIO, FIELD_NONE },
	};
	static const enum field over[] = { HISTOGRAM_FIELDS, FIELD_OVER, FIELD_OVER_SHARE,
					   FIELD_NONE };

	return with_over && kind == METRIC_HISTOGRAM ? over : fields[kind];
}

static struct field_value whole(bool known, uint64_t value)
{
	return (struct field_value){ known, true, value, (double)value };
}

static struct field_value fraction(bool known, double value)
{
	return (struct field_value){ .known = known, .number = value };
}

struct field_value field_of(const struct figures *figures, enum metric_kind kind, enum field field)
{
	bool known = figures->known;
	bool any = known && figures->count;

	switch (field) {
	case FIELD_COUNT:
		return whole(known, figures->count);
	case FIELD_RATE:
		return fraction(known, figures->rate);
	case FIELD_SUM:
		return whole(known, figures->sum);
	case FIELD_MEAN:
		return whole(any, figures->mean);
	case FIELD_P50:
		return whole(any, figures->p50);
	case FIELD_P90:
		return whole(any, figures->p90);
	case FIELD_P95:
		return whole(any, figures->p95);
	case FIELD_P99:
		return whole(any, figures->p99);
	case FIELD_P999:
		return whole(any, figures->p999);
	case FIELD_MAX:
		return whole(kind == METRIC_GAUGE ? known : any, figures->max);
	case FIELD_VALUE:
		return whole(known, figures->value);
	case FIELD_RATIO:
		return fraction(any, figures->ratio);
	case FIELD_OVER:
		return whole(known, figures->over);
	case FIELD_OVER_SHARE:
		return fraction(any, any ? (double)figures->over / (double)figures->count : 0);
	default:
		return whole(false, 0);
	}
}

uint32_t nearest_edge_bucket(uint64_t value)
{
	/* The last bucket has no true upper edge. */
	uint32_t bucket = MIN(bucket_of(value), BUCKET_COUNT - 2);

	if (bucket && value < bucket_edge(bucket) &&
	    value - bucket_edge(bucket - 1) < bucket_edge(bucket) - value)
		return bucket - 1;
	return bucket;
}

static bool bucket_holds(uint32_t bucket, uint64_t value)
{
	return bucket_of(value) == bucket;
}

/* A duration is its bucket's middle, at most 1/32 from any value in it. A size is the edge. */
static uint64_t bucket_value(const struct tally *tally, enum metric_unit unit, uint32_t bucket)
{
	if (!bucket)
		return MIN(tally->sum, 1);
	if (unit != UNIT_NS)
		return bucket_edge(bucket);
	if (tally->count == 1 && bucket_holds(bucket, tally->sum))
		return tally->sum;
	return (bucket_edge(bucket - 1) + 1 + bucket_edge(bucket)) / 2;
}

/* The nearest rank: the smallest with at least that many thousandths at or below it. */
static uint64_t rank_of(uint64_t count, uint64_t thousandths)
{
	return count / 1000 * thousandths + (count % 1000 * thousandths + 999) / 1000;
}

static void add_percentiles(struct figures *figures, const struct tally *tally,
			    enum metric_unit unit, uint32_t over_bucket)
{
	static const uint64_t thousandths[] = { 500, 900, 950, 990, 999, 1000 };
	uint64_t *results[] = { &figures->p50, &figures->p90,  &figures->p95,
				&figures->p99, &figures->p999, &figures->max };
	const struct histogram *histogram = &tally->histogram;
	uint32_t end = histogram_end_bucket(histogram);
	uint32_t next = histogram_first_bucket(histogram);
	uint64_t seen = 0;

	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		uint64_t rank = rank_of(tally->count, thousandths[i]);

		while (seen < rank && next < end)
			seen += histogram_count(histogram, next++);
		*results[i] = bucket_value(tally, unit, next - 1);
	}
	figures->mean =
		tally->sum / tally->count + (tally->sum % tally->count >= (tally->count + 1) / 2);
	/* The true maximum is never below the mean. */
	if (bucket_holds(next - 1, figures->mean))
		figures->max = MAX(figures->max, figures->mean);
	for (next = MAX(over_bucket + 1, histogram_first_bucket(histogram)); next < end; next++) {
		figures->over += histogram_count(histogram, next);
		figures->over_sum +=
			histogram_count(histogram, next) * bucket_value(tally, unit, next);
	}
	figures->over_sum = MIN(figures->over_sum, tally->sum);
}

struct figures tally_figures(const struct tally *tally, const struct metric *metric,
			     struct extent extent, uint32_t over_bucket)
{
	struct figures figures = { .known = extent.covered > 0 };

	if (!figures.known)
		return figures;
	if (metric->kind == METRIC_GAUGE) {
		figures.value = tally->step == extent.last_step ? tally->sum : 0;
		figures.max = tally->max;
		return figures;
	}
	figures.count = tally->count;
	figures.sum = tally->sum;
	figures.rate = (double)(metric->kind == METRIC_COUNTER ? tally->sum : tally->count) /
		       extent.covered;
	if (tally->count && metric->kind == METRIC_RATIO)
		figures.ratio = MIN((double)tally->sum / (double)tally->count, 1.0);
	if (tally->count && metric->kind == METRIC_HISTOGRAM)
		add_percentiles(&figures, tally, metric->unit, over_bucket);
	return figures;
}

void tally_clear(struct tally *tally)
{
	histogram_clear(&tally->histogram);
	*tally = (struct tally){ .histogram = tally->histogram };
}
