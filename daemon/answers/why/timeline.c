/* SPDX-License-Identifier: MIT */
/* What makes a step slow. docs/why.md gives these rules in words. */
#include "daemon/answers/why/timeline.h"

#include <math.h>

#include "proto/memory.h"

#define OVER_SHARE 0.25
#define HELD_SHARE (1.0 / 3)
/* Every wake-up on a working host waits a little for a CPU. */
#define RUNQ_SHARE_OF_STEP 0.1
#define REFAULTING_SHARE_OF_STEP 0.25
#define STEP_LOST_SHARE 0.01
#define LEAST_READ_BYTES 4096

#define DEPARTURE_FACTOR 4
#define SLOW_DEPARTURE_FACTOR 2.5
#define BUSIER_FACTOR 2
#define TAIL_FACTOR 8

#define LEVEL_LEAST_CALLS 20
#define USUAL_LEAST_NS (3 * SECOND)
#define PLATEAU_LEAST_NS (30 * SECOND)
#define PLATEAU_GAP_NS (10 * SECOND)
#define NEW_NORMAL_NS (600 * SECOND)

/* Steps of one kind of call, added up. */
struct level {
	double count, bytes, sum_ns, over_ns;
	double active_ns;
};

struct past {
	struct level usual;
	struct level plateau; /* the steps that have departed from `usual` without a break */
	struct level better;  /* the latest steps, while they are far better than a slow `usual` */
	double well_ns;       /* since the last departure */
};

/* One kind of call in one step. */
struct sample {
	const struct timeline *rules;
	const struct io_step *calls;
	double length_ns, mean_ns, line_ns;
	bool is_bulk;
};

static double mean_of(const struct level *level, double least_ns)
{
	return level->count >= LEVEL_LEAST_CALLS && level->active_ns >= least_ns
		       ? level->sum_ns / level->count
		       : 0;
}

static bool is_over_the_line(const struct level *level, const struct timeline *rules)
{
	return level->sum_ns >= level->count * line_for(rules->line_ns, level->bytes, level->count);
}

static void add_to(struct level *level, const struct sample *sample)
{
	level->count += sample->calls->count;
	level->bytes += sample->calls->bytes;
	level->sum_ns += sample->calls->sum_ns;
	level->over_ns += sample->calls->over_ns;
	level->active_ns += sample->length_ns;
}

static double rise_in_mean(const struct sample *sample, const struct level *level)
{
	const struct io_step *calls = sample->calls;
	double growth = calls->count / level->count;
	/* Far more calls than before queue behind each other: that is busy, and not slow. */
	bool is_busier =
		calls->count / sample->length_ns >= BUSIER_FACTOR * level->count / level->active_ns;
	double factor = sample->mean_ns >= sample->rules->threshold_ns ? SLOW_DEPARTURE_FACTOR
								       : DEPARTURE_FACTOR;

	if (sample->mean_ns < sample->rules->least_mean_ns ||
	    (is_busier && sample->mean_ns < sample->line_ns))
		return 0;
	if (level->bytes > 0)
		growth = fmax(growth, calls->bytes / level->bytes);

	double expected_ns = level->sum_ns * growth;

	return calls->sum_ns >= factor * expected_ns ? calls->sum_ns - expected_ns : 0;
}

/* A few very long calls, which the mean of the many hides. */
static double new_tail(const struct sample *sample, const struct level *level)
{
	const struct io_step *calls = sample->calls;
	double share = calls->over_ns / calls->sum_ns;

	if (sample->is_bulk || calls->max_ns < 2 * sample->line_ns ||
	    calls->max_ns < TAIL_FACTOR * level->sum_ns / level->count ||
	    share < DEPARTURE_FACTOR * level->over_ns / level->sum_ns)
		return 0;
	return share >= OVER_SHARE || calls->max_ns >= STALL_NS ? calls->over_ns : 0;
}

static double departure(const struct sample *sample, const struct level *level, double least_ns)
{
	if (mean_of(level, least_ns) <= 0)
		return 0;
	double rise_ns = rise_in_mean(sample, level);

	return rise_ns > 0 ? rise_ns : new_tail(sample, level);
}

/* Calls that have been a little under the line are not slow for being a little over it. */
static bool crosses_the_line(const struct sample *sample, const struct level *usual)
{
	double usual_ns = mean_of(usual, USUAL_LEAST_NS);

	return sample->mean_ns >= sample->line_ns &&
	       (sample->mean_ns >= SLOW_DEPARTURE_FACTOR * usual_ns ||
		is_over_the_line(usual, sample->rules));
}

static void learn_departure(struct past *past, const struct sample *sample, bool worsens)
{
	past->well_ns = 0;
	past->better = (struct level){ 0 };
	if (!worsens)
		add_to(&past->plateau, sample);

	/* What is not slow by itself, and has long outlasted the baseline, is the way things are.
	 */
	bool may_become_usual = sample->mean_ns < sample->rules->threshold_ns ||
				past->usual.active_ns < PLATEAU_LEAST_NS;

	if (may_become_usual &&
	    past->plateau.active_ns > fmax(NEW_NORMAL_NS, DEPARTURE_FACTOR * past->usual.active_ns))
		*past = (struct past){ .usual = past->plateau };
}

static void learn_usual(struct past *past, const struct sample *sample)
{
	past->well_ns += sample->length_ns;
	if (past->well_ns > PLATEAU_GAP_NS)
		past->plateau = (struct level){ 0 };

	/* A stall that was there when measuring began must not hide the next one. */
	if (DEPARTURE_FACTOR * sample->mean_ns <= mean_of(&past->usual, 0) &&
	    past->usual.over_ns >= past->usual.sum_ns / 2)
		add_to(&past->better, sample);
	else
		past->better = (struct level){ 0 };
	if (mean_of(&past->better, USUAL_LEAST_NS) > 0)
		*past = (struct past){ .usual = past->better };
	else
		add_to(&past->usual, sample);
}

static struct score score_kind(const struct sample *sample, struct past *past, enum fs_io io)
{
	const struct io_step *calls = sample->calls;
	bool is_long = calls->over_ns >= OVER_SHARE * calls->sum_ns;
	bool is_fast_copy = io == IO_BUFFERED && calls->bytes >= BULK_BYTES_PER_NS * calls->sum_ns;
	struct score score = {
		.io = io,
		.max_ns = calls->max_ns,
		.symptom = is_long ? SYMPTOM_THRESHOLD : SYMPTOM_BASELINE,
		.usual_ns[GRADE_SLOW] = mean_of(&past->usual, USUAL_LEAST_NS),
		.usual_ns[GRADE_DEPARTS] = mean_of(&past->usual, USUAL_LEAST_NS),
		.usual_ns[GRADE_WORSENS] = mean_of(&past->plateau, PLATEAU_LEAST_NS),
	};
	double *lost_ns = score.lost_ns;

	if (!is_fast_copy)
		lost_ns[GRADE_DEPARTS] = departure(sample, &past->usual, USUAL_LEAST_NS);
	if (lost_ns[GRADE_DEPARTS] > 0) {
		lost_ns[GRADE_SLOW] = lost_ns[GRADE_DEPARTS];
		lost_ns[GRADE_WORSENS] = departure(sample, &past->plateau, PLATEAU_LEAST_NS);
		score.grade = lost_ns[GRADE_WORSENS] > 0 ? GRADE_WORSENS : GRADE_DEPARTS;
		learn_departure(past, sample, score.grade == GRADE_WORSENS);
		return score;
	}
	if (sample->is_bulk)
		lost_ns[GRADE_SLOW] = 0;
	else if (calls->max_ns >= STALL_NS || (sample->rules->user_decides && is_long))
		lost_ns[GRADE_SLOW] = calls->over_ns;
	else if ((score.by_the_line = crosses_the_line(sample, &past->usual)))
		lost_ns[GRADE_SLOW] = calls->sum_ns;
	score.grade = lost_ns[GRADE_SLOW] > 0 ? GRADE_SLOW : GRADE_WELL;
	score.symptom = SYMPTOM_THRESHOLD;
	learn_usual(past, sample);
	return score;
}

static double held_ns(const struct time_step *step)
{
	const struct io_step *buffered = &step->io[IO_BUFFERED];
	double held = step->held_ns, sum_ns = 0;

	for (enum fs_io io = 0; io < IO_COUNT; io++)
		sum_ns += step->io[io].sum_ns;
	if (step->runq_ns >= RUNQ_SHARE_OF_STEP * step_length(step))
		held += step->runq_ns;
	/* Pacing a fast copy to the disk's speed is what the dirty limit is for. */
	if (buffered->bytes < BULK_BYTES_PER_NS * buffered->sum_ns || buffered->bytes <= 0)
		held += step->dirty_ns;
	return held >= HELD_SHARE * sum_ns && held >= step->served_ns ? held : 0;
}

/* Each read may be as fast as ever, and the trouble is that it has to be made at all. */
static bool waits_for_evicted_pages(const struct time_step *step)
{
	double read = 0;

	for (enum fs_io io = 0; io < IO_COUNT; io++)
		if (io != IO_CACHED)
			read += fmax(step->io[io].bytes, step->io[io].count * LEAST_READ_BYTES);
	return step->served_ns >= REFAULTING_SHARE_OF_STEP * step_length(step) &&
	       step->refaulted >= read / 2 && step->refaulted < BULK_BYTES_PER_NS * step->served_ns;
}

static struct sample sample_of(const struct timeline *rules, const struct time_step *step,
			       enum fs_io io)
{
	const struct io_step *calls = &step->io[io];

	return (struct sample){
		.rules = rules,
		.calls = calls,
		.length_ns = step_length(step),
		.mean_ns = calls->sum_ns / calls->count,
		.line_ns = line_for(rules->line_ns, calls->bytes, calls->count),
		.is_bulk =
			calls->bytes >=
			BULK_BYTES_PER_NS * fmax(calls->sum_ns, calls->count * rules->threshold_ns),
	};
}

static struct score score_step(const struct timeline *rules, const struct time_step *step,
			       struct past past[IO_COUNT])
{
	struct score worst = { 0 }, busiest = { 0 };
	double busiest_ns = 0, held = held_ns(step);

	if (step->failed)
		return (struct score){ GRADE_SLOW, SYMPTOM_ERRORS,
				       .lost_ns[GRADE_SLOW] = step_length(step) };
	for (enum fs_io io = 0; io < IO_COUNT; io++) {
		if (step->io[io].count <= 0 || step->io[io].sum_ns <= 0)
			continue;
		struct sample sample = sample_of(rules, step, io);
		struct score score = score_kind(&sample, &past[io], io);

		if (score.lost_ns[GRADE_SLOW] > worst.lost_ns[GRADE_SLOW])
			worst = score;
		if (step->io[io].sum_ns > busiest_ns) {
			busiest_ns = step->io[io].sum_ns;
			busiest = score;
		}
	}
	if (held <= 0 && worst.lost_ns[GRADE_SLOW] <= 0 && waits_for_evicted_pages(step)) {
		held = step->served_ns;
		busiest.by_refaults = true;
	}
	if (held > worst.lost_ns[GRADE_SLOW]) {
		worst = busiest;
		worst.grade = worst.grade == GRADE_WELL ? GRADE_SLOW : worst.grade;
		worst.symptom = SYMPTOM_HELD;
		worst.by_the_line = false;
		worst.lost_ns[GRADE_SLOW] = held;
	}
	if (worst.lost_ns[GRADE_SLOW] < STEP_LOST_SHARE * step_length(step) &&
	    worst.max_ns < STALL_NS)
		return (struct score){ 0 };
	return worst;
}

struct score *timeline_score(const struct timeline *timeline)
{
	struct score *scores = xcalloc(timeline->count + 1, sizeof(*scores));
	struct past past[IO_COUNT] = { 0 };

	for (size_t i = 0; i < timeline->count; i++)
		scores[i] = score_step(timeline, &timeline->steps[i], past);
	return scores;
}
