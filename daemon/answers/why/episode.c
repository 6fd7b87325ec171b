/* SPDX-License-Identifier: MIT */
#include "daemon/answers/why/episode.h"

#include <math.h>
#include <stdlib.h>

#include "proto/memory.h"

#define SECOND 1e9

/* What makes a step slow. docs/incidents.md gives these rules in words. */
#define OVER_SHARE 0.25
#define HELD_SHARE (1.0 / 3)
#define BASELINE_FACTOR 4
#define BASELINE_LEAST_MEAN_NS 1e6
#define BASELINE_LEAST_CALLS 100
#define BASELINE_LEAST_NS (3 * SECOND)
#define SAME_TIME_FACTOR 1.1
#define BUSIER_FACTOR 2
#define NEW_NORMAL_NS (600 * SECOND)
#define STEP_LOST_SHARE 0.01
#define STALL_NS SECOND

/* What joins slow steps into an episode. */
#define LEVEL_QUANTILE 0.75
#define LEVEL_FACTOR 4
#define GAP_NS (10 * SECOND)
#define ONGOING_NS (3 * SECOND)
#define EPISODE_LOST_SHARE 0.02

struct baseline {
	double count, bytes, sum_ns;
	double active_ns;   /* the length of the steps that it is made of */
	double departed_ns; /* and of those left out since, for being far slower */
};

struct score {
	double lost_ns; /* 0 for a step that was well */
	double mean_ns, max_ns, usual_ns;
	enum symptom symptom;
	enum fs_io io;
};

static double length_of(const struct time_step *step)
{
	return (double)(step->end_ns - step->start_ns);
}

static bool is_bulk(const struct io_step *calls, double threshold_ns)
{
	return calls->bytes >= BULK_BYTES_PER_NS * fmax(calls->sum_ns, calls->count * threshold_ns);
}

static bool is_established(const struct baseline *usual)
{
	return usual->count >= BASELINE_LEAST_CALLS && usual->active_ns >= BASELINE_LEAST_NS;
}

/* The time that these calls took beyond what the baseline expects, if that is far less. */
static double excess_ns(const struct io_step *calls, double length_ns, const struct baseline *usual)
{
	if (!is_established(usual) || calls->sum_ns < BASELINE_LEAST_MEAN_NS * calls->count)
		return 0;
	/* Far more calls than before queue behind each other: that is busy, and not slow. */
	if (calls->count / length_ns >= BUSIER_FACTOR * usual->count / usual->active_ns)
		return 0;
	double growth = calls->count / usual->count;

	if (usual->bytes > 0)
		growth = fmax(growth, calls->bytes / usual->bytes);
	double expected_ns = usual->sum_ns * growth;

	return calls->sum_ns >= BASELINE_FACTOR * expected_ns ? calls->sum_ns - expected_ns : 0;
}

static void learn(struct baseline *usual, const struct io_step *calls, double length_ns,
		  bool departs)
{
	if (departs) {
		usual->departed_ns += length_ns;
		/* What has lasted far longer than the baseline did is the way things are. */
		if (usual->departed_ns > fmax(NEW_NORMAL_NS, BASELINE_FACTOR * usual->active_ns))
			*usual = (struct baseline){ 0 };
		return;
	}
	usual->count += calls->count;
	usual->bytes += calls->bytes;
	usual->sum_ns += calls->sum_ns;
	usual->active_ns += length_ns;
}

static void keep_worse(struct score *score, struct score other, enum symptom symptom,
		       double lost_ns)
{
	if (lost_ns <= score->lost_ns)
		return;
	*score = other;
	score->symptom = symptom;
	score->lost_ns = lost_ns;
}

static struct score score_step(const struct time_step *step, double threshold_ns,
			       struct baseline usual[IO_COUNT])
{
	struct score score = { 0 }, busiest = { 0 };
	double sum_ns = 0, busiest_ns = 0;

	for (enum fs_io io = 0; io < IO_COUNT; io++) {
		const struct io_step *calls = &step->io[io];

		if (calls->count <= 0)
			continue;
		double excess = excess_ns(calls, length_of(step), &usual[io]);
		struct score kind = {
			.io = io,
			.mean_ns = calls->sum_ns / calls->count,
			.max_ns = calls->max_ns,
			.usual_ns =
				is_established(&usual[io]) ? usual[io].sum_ns / usual[io].count : 0,
		};

		if (!is_bulk(calls, threshold_ns) &&
		    (calls->over_ns >= OVER_SHARE * calls->sum_ns || calls->max_ns >= STALL_NS))
			keep_worse(&score, kind, SYMPTOM_THRESHOLD, calls->over_ns);
		/* Where both rules find the same time, the plainer one is named. */
		if (excess > SAME_TIME_FACTOR * score.lost_ns)
			keep_worse(&score, kind, SYMPTOM_BASELINE, excess);
		learn(&usual[io], calls, length_of(step), excess > 0);
		sum_ns += calls->sum_ns;
		if (calls->sum_ns > busiest_ns) {
			busiest_ns = calls->sum_ns;
			busiest = kind;
		}
	}
	if (step->held_ns >= HELD_SHARE * sum_ns)
		keep_worse(&score, busiest, SYMPTOM_HELD, step->held_ns);
	if (score.lost_ns < STEP_LOST_SHARE * length_of(step) && score.max_ns < STALL_NS)
		score.lost_ns = 0;
	return score;
}

struct search {
	const struct timeline *timeline;
	struct score *scores;
	int64_t start_ns, end_ns;
};

static bool is_in_window(const struct search *search, size_t step)
{
	return search->timeline->steps[step].end_ns > search->start_ns;
}

static int by_mean(const void *left, const void *right)
{
	const struct score *a = left, *b = right;

	return (a->mean_ns > b->mean_ns) - (a->mean_ns < b->mean_ns);
}

/* How slow calls are in the window's bad steps, so that a milder, older trouble is left out. */
static double level_ns(const struct search *search)
{
	struct score *bad = xcalloc(search->timeline->count + 1, sizeof(*bad));
	double lost_ns = 0, level = 0;
	size_t count = 0;

	for (size_t i = 0; i < search->timeline->count; i++) {
		if (is_in_window(search, i) && search->scores[i].lost_ns > 0) {
			bad[count++] = search->scores[i];
			lost_ns += search->scores[i].lost_ns;
		}
	}
	qsort(bad, count, sizeof(*bad), by_mean);
	lost_ns *= LEVEL_QUANTILE;
	for (size_t i = 0; i < count && lost_ns > 0; i++) {
		level = bad[i].mean_ns;
		lost_ns -= bad[i].lost_ns;
	}
	free(bad);
	return level;
}

/* Slow steps with only short gaps between them. */
struct streak {
	struct episode episode;
	double by_symptom[SYMPTOM_COUNT], by_io[IO_COUNT], usual_ns[IO_COUNT];
	double max_ns;
	double steps, steps_ns; /* how many are in the window, and their length */
	double last_length_ns;  /* 0 while it is empty */
};

/* A call is counted when it returns, so a long one began before its step did. */
static int64_t began_ns(const struct time_step *step, const struct score *score)
{
	if (score->max_ns < STALL_NS || score->max_ns < length_of(step))
		return step->start_ns;
	return step->start_ns - (int64_t)score->max_ns;
}

static void extend_streak(struct streak *streak, const struct search *search, size_t index)
{
	const struct time_step *step = &search->timeline->steps[index];
	const struct score *score = &search->scores[index];
	int64_t began = began_ns(step, score);

	/* Later on, the baseline may have learnt from this very streak. */
	if (!streak->last_length_ns)
		streak->usual_ns[score->io] = score->usual_ns;
	if (!streak->last_length_ns || began < streak->episode.since_ns) {
		streak->episode.since_ns = began;
		streak->episode.at_edge = !index || !step[-1].measured;
		streak->episode.resolution_ns = step->end_ns - step->start_ns;
	}
	streak->episode.until_ns = step->end_ns;
	streak->last_length_ns = length_of(step);
	if (!is_in_window(search, index))
		return;
	streak->steps++;
	streak->steps_ns += length_of(step);
	streak->episode.lost_ns += score->lost_ns;
	streak->by_symptom[score->symptom] += score->lost_ns;
	streak->by_io[score->io] += score->lost_ns;
	streak->max_ns = fmax(streak->max_ns, score->max_ns);
}

static size_t index_of_largest(const double *values, size_t count)
{
	size_t largest = 0;

	for (size_t i = 1; i < count; i++)
		if (values[i] > values[largest])
			largest = i;
	return largest;
}

/* Returns whether the streak is bad enough to be an episode. */
static bool close_streak(struct streak *streak, const struct search *search)
{
	struct episode *episode = &streak->episode;
	double length_ns = (double)episode->until_ns - fmax(episode->since_ns, search->start_ns);

	if (episode->lost_ns < LEAST_LOST_NS ||
	    (episode->lost_ns < EPISODE_LOST_SHARE * length_ns && streak->max_ns < STALL_NS))
		return false;
	episode->symptom = index_of_largest(streak->by_symptom, SYMPTOM_COUNT);
	episode->io = index_of_largest(streak->by_io, IO_COUNT);
	episode->usual_ns = streak->usual_ns[episode->io];

	/* A trouble that comes and goes is not over for being between two of its turns. */
	double usual_gap_ns = (length_ns - streak->steps_ns) / streak->steps;

	episode->ongoing = (double)(search->end_ns - episode->until_ns) <
			   fmax(ONGOING_NS, fmin(2 * usual_gap_ns, GAP_NS));
	return true;
}

/* The step in which it began has well calls too, so its mean is low though its longest is not. */
static bool is_at_level(const struct score *score, double least_mean_ns)
{
	const struct score *next = score + 1;

	return score->lost_ns > 0 && (score->mean_ns >= least_mean_ns ||
				      (next->lost_ns > 0 && next->mean_ns >= least_mean_ns &&
				       score->max_ns >= 2 * least_mean_ns));
}

static bool find_worst(const struct search *search, double least_mean_ns, struct episode *worst)
{
	struct streak streak = { 0 };
	unsigned found = 0;

	for (size_t i = 0; i <= search->timeline->count; i++) {
		const struct score *score = &search->scores[i];
		bool last = i == search->timeline->count;

		if (!last && !is_at_level(score, least_mean_ns))
			continue;
		if (last ||
		    (double)(began_ns(&search->timeline->steps[i], score) -
			     streak.episode.until_ns) > fmax(GAP_NS, streak.last_length_ns)) {
			if (close_streak(&streak, search) &&
			    (!found++ || streak.episode.lost_ns > worst->lost_ns))
				*worst = streak.episode;
			streak = (struct streak){ 0 };
		}
		if (!last)
			extend_streak(&streak, search, i);
	}
	if (found)
		worst->others = found - 1;
	return found;
}

static int64_t milder_since_ns(const struct search *search, const struct episode *episode)
{
	int64_t since_ns = episode->since_ns;
	double lost_ns = 0;

	for (size_t i = search->timeline->count; i--;) {
		const struct time_step *step = &search->timeline->steps[i];

		if ((double)(since_ns - step->end_ns) > fmax(GAP_NS, length_of(step)))
			break;
		if (search->scores[i].lost_ns > 0 && step->start_ns < since_ns) {
			since_ns = step->start_ns;
			/* The step in which it began is always milder. */
			if (step->end_ns < episode->since_ns - episode->resolution_ns / 2)
				lost_ns += search->scores[i].lost_ns;
		}
	}
	return lost_ns >= LEAST_LOST_NS ? since_ns : 0;
}

bool episode_find(const struct timeline *timeline, int64_t start_ns, int64_t end_ns,
		  struct episode *episode)
{
	struct baseline usual[IO_COUNT] = { 0 };
	struct search search = {
		.timeline = timeline,
		.scores = xcalloc(timeline->count + 1, sizeof(struct score)),
		.start_ns = start_ns,
		.end_ns = end_ns,
	};

	for (size_t i = 0; i < timeline->count; i++)
		search.scores[i] =
			score_step(&timeline->steps[i], (double)timeline->threshold_ns, usual);
	bool found = find_worst(&search, level_ns(&search) / LEVEL_FACTOR, episode) ||
		     find_worst(&search, 0, episode);

	if (found)
		episode->milder_since_ns = milder_since_ns(&search, episode);
	free(search.scores);
	return found;
}
