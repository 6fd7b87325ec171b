// SPDX-License-Identifier: MIT
/* Reads the planned steps, and adds each entry to its row. */
#include <math.h>
#include <sys/param.h>

#include "daemon/answers/query/execution.h"
#include "proto/label.h"
#include "proto/memory.h"

#define SECTION_EFFORT 200
#define ENTRY_EFFORT 20
#define EFFORT_PER_BYTE 2
#define JUDGE_EFFORT 300

/* A series is held against the filter once, and the verdict kept. */
enum verdict {
	UNSEEN,
	REJECTED,
	KEPT_TOTAL, /* by the conditions that are not on WHO; its row has not been looked for */
	NO_ROW,
	FIRST_ROW,
};

static void add_term(struct query *query, enum term_role role, const struct metric *metric,
		     const char *const *values)
{
	const struct series_table *table = &query->recording->store->series;
	uint32_t index = series_metric_index(table, metric);
	struct execution *exec = &query->exec;

	if (index != UINT32_MAX)
		exec->terms[exec->term_count++] =
			(struct term){ role, metric, index, values,
				       xcalloc(series_id_limit(table), sizeof(uint32_t)) };
}

static bool keeps_unattributed(const struct filter *filter)
{
	for (enum label_id label = LABEL_CGROUP; label < LABEL_COUNT; label++)
		if (!filter_keeps_value(filter, label, LABEL_OTHER))
			return false;
	return true;
}

void scan_prepare(struct query *query, const struct covered *covered)
{
	const struct metric *metric = query->metric;
	bool needs_who = !keeps_unattributed(query->filter);

	if (metric->kind == METRIC_RATIO) {
		add_term(query, TERM_MAIN, metric->numerator.counter, metric->numerator.values);
		add_term(query, TERM_DENOMINATOR, metric->denominator.counter,
			 metric->denominator.values);
	} else {
		add_term(query, TERM_MAIN, metric, NULL);
	}
	add_term(query, TERM_LOST, &self_lost_metric, NULL);
	if (!query->by_count)
		rows_find(query, NULL);

	for (size_t i = 0; i < plan_step_count(&query->exec.plan); i++) {
		struct planned_step *planned = plan_step(&query->exec.plan, i);

		planned->covered_ns = MIN(planned->step.covered_ns[metric->collector],
					  covered_ns(covered, period_from(planned->step.start_ns,
									  planned->step.end_ns)));
		/* A step that has forgotten who it was cannot say that this cgroup did nothing. */
		if (needs_who && !planned->step.segments.who)
			planned->covered_ns = 0;
	}
}

static bool is_among(const char *const *values, const char *value)
{
	while (values && *values && strcmp(*values, value) != 0)
		values++;
	return !values || *values;
}

static bool names_label(const struct query *query, enum label_id label)
{
	for (size_t i = 0; i < query->by_count; i++)
		if (query->by[i] == label)
			return true;
	return filter_uses(query->filter, label);
}

/* Of a pair that was let go, the copy under one name says nothing of the other. See NAME_ANY. */
static bool lacks_a_name(const struct query *query, const struct series *series)
{
	const struct name *any = query->recording->store->series.any;

	if (series->is.app == any)
		return names_label(query, LABEL_APP);
	for (enum label_id label = LABEL_CGROUP; series->is.cgroup == any && label < LABEL_COUNT;
	     label++)
		if (names_label(query, label) != (label == LABEL_APP))
			return true;
	return false;
}

static uint32_t judge(struct query *query, const struct term *term, uint32_t id, bool wants_row)
{
	const struct series_table *table = &query->recording->store->series;
	const struct series *series = series_by_id(table, id);
	struct series_key key = series_key_of(table, series);

	if (term->role == TERM_LOST)
		return strcmp(key.labels[0], collector_names[query->metric->collector]) == 0
			       ? NO_ROW
			       : REJECTED;
	/* The running totals learn of a filesystem that has gone only when they are rebuilt. */
	if (query->span.total && key.fsid &&
	    !filesystem_by_fsid(&query->recording->filesystems, key.fsid))
		key.fsid = FSID_EXPIRED;
	if (!is_among(term->values, key.labels[0]) || !filter_keeps_total(query->filter, &key))
		return REJECTED;
	if (!wants_row)
		return KEPT_TOTAL;
	if (lacks_a_name(query, series) ||
	    (filter_uses_who(query->filter) && !filter_keeps(query->filter, &key)))
		return NO_ROW;

	int64_t row = rows_find(query, &key);

	if (row >= 0 && series->total && *key.cgroup)
		query->exec.has_attributed_data = true;
	return row < 0 ? NO_ROW : FIRST_ROW + row;
}

static void add_to_tally(struct execution *exec, const struct term *term, struct tally *tally,
			 const struct sample *sample)
{
	if (term->metric->kind == METRIC_GAUGE) {
		uint64_t others = tally->step == exec->place.step + 1 ? tally->sum : 0;

		tally->step = exec->place.step + 1;
		tally->sum = gauge_combine(term->metric, others, sample->sum);
		tally->max = MAX(tally->max, MAX(tally->sum, sample->extra));
	} else if (term->role == TERM_DENOMINATOR) {
		tally->count = add_capped(tally->count, sample->sum);
	} else {
		tally->sum = add_capped(tally->sum, sample->sum);
		tally->count += sample->count;
	}
	if (sample->buckets) {
		exec->memory_bytes -= histogram_bytes(&tally->histogram);
		histogram_add_packed(&tally->histogram, sample->buckets);
		exec->memory_bytes += histogram_bytes(&tally->histogram);
	}
}

static bool counts_unattributed(const struct query *query, const struct term *term)
{
	return term->metric->who != WHO_NONE && term->metric->kind != METRIC_GAUGE &&
	       term->role == (query->metric->kind == METRIC_RATIO ? TERM_DENOMINATOR : TERM_MAIN);
}

/* Whether this step's rows come from its split by WHO, and not from its totals. */
static bool reads_who(const struct query *query, const struct term *term, const struct step *step)
{
	return term->role != TERM_LOST && step->segments.who && query_wants_who(query);
}

static bool was_beneath(const struct query *query, uint32_t series_id, const struct step *step)
{
	const struct series *series = series_by_id(&query->recording->store->series, series_id);

	return filter_keeps_disk_during(query->filter, series->is.labels[0]->text,
					period_from(step->start_ns, step->end_ns));
}

static bool scan_section(struct query *query, const struct term *term, struct planned_step *planned,
			 bool for_points)
{
	struct execution *exec = &query->exec;
	enum metric_kind kind = term->metric->kind;
	bool wants_row = exec->place.in_who || !reads_who(query, term, &planned->step);
	bool adds_unattributed =
		!for_points && !exec->place.in_who && counts_unattributed(query, term);
	/* The running totals of a disk cannot be cut at a mount. */
	bool picks_disks = metric_is_by_disk(term->metric) && !query->span.total &&
			   filter_picks_filesystems(query->filter);
	struct entry entry;

	while (exec->effort > 0 && segment_next(&exec->place.reader, &entry)) {
		uint32_t *verdict = &term->verdicts[entry.series_id];

		exec->effort -= ENTRY_EFFORT;
		if (*verdict == UNSEEN || (*verdict == KEPT_TOTAL && wants_row)) {
			uint64_t before = filter_effort(query->filter);

			*verdict = judge(query, term, entry.series_id, wants_row);
			exec->effort -=
				JUDGE_EFFORT + (int64_t)(filter_effort(query->filter) - before);
		}
		if (*verdict == REJECTED ||
		    (picks_disks && !was_beneath(query, entry.series_id, &planned->step)))
			continue;

		struct sample sample = sample_read(entry.sample, kind);

		if (term->role == TERM_LOST)
			exec->answer.lost = add_capped(exec->answer.lost, sample.sum);
		if (adds_unattributed)
			exec->answer.unattributed = add_capped(
				exec->answer.unattributed, planned->step.segments.who
								   ? sample.extra
								   : sample_amount(&sample, kind));
		if (!wants_row || *verdict < FIRST_ROW)
			continue;

		struct row *row = ROW_AT(&exec->rows, *verdict - FIRST_ROW);

		if (for_points && !row->points)
			continue;
		add_to_tally(exec, term, for_points ? &row->points->tally : &row->tally, &sample);
		exec->effort -= EFFORT_PER_BYTE * (int64_t)entry.length;
		exec->has_data = true;
		/* Counts can arrive just after an unmount, and must not hide behind a null. */
		if (!planned->covered_ns)
			planned->covered_ns = planned->step.covered_ns[term->metric->collector];
	}
	return exec->place.reader.next == exec->place.reader.end;
}

/* Reads a term's totals, and then its split by WHO if that is needed. */
static bool scan_term(struct query *query, const struct term *term, struct planned_step *planned,
		      bool for_points)
{
	struct scan_place *place = &query->exec.place;
	struct segment_pair segments = planned->step.segments;
	bool then_who = reads_who(query, term, &planned->step);

	for (;; place->in_who = true) {
		if (!place->begun) {
			place->in_who |= then_who && for_points;
			place->reader = segment_read_metric(
				segments, place->in_who ? segments.who : segments.totals,
				term->index);
			place->begun = true;
			query->exec.effort -= SECTION_EFFORT;
		}
		if (!scan_section(query, term, planned, for_points))
			return false;
		place->begun = false;
		if (place->in_who || !then_who)
			break;
	}
	place->in_who = false;
	return true;
}

bool scan_steps(struct query *query, size_t end, bool for_points)
{
	struct execution *exec = &query->exec;
	struct scan_place *place = &exec->place;

	for (; place->step < end; place->step++, place->term = 0)
		for (; place->term < exec->term_count; place->term++) {
			const struct term *term = &exec->terms[place->term];
			struct planned_step *planned = plan_step(&exec->plan, place->step);

			if (for_points && term->role == TERM_LOST)
				continue;
			if (!scan_term(query, term, planned, for_points))
				return false;
		}
	return true;
}

struct extent scan_extent(const struct execution *exec, size_t first, size_t end)
{
	struct extent extent = { 0 };
	uint64_t covered_ns = 0;

	for (size_t i = first; i < end; i++)
		if (plan_step(&exec->plan, i)->covered_ns) {
			covered_ns += plan_step(&exec->plan, i)->covered_ns;
			extent.last_step = i + 1;
		}
	/* As it is printed, so that a rate times it gives the count back. */
	if (covered_ns)
		extent.covered = MAX(round((double)covered_ns / NS_PER_MS), 1) / 1e3;
	return extent;
}
