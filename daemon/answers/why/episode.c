/* SPDX-License-Identifier: MIT */
/* What joins slow steps into an episode. docs/why.md gives these rules in words. */
#include "daemon/answers/why/episode.h"

#include <math.h>
#include <sys/param.h>

#define GAP_NS (10 * SECOND)
#define ONGOING_NS (3 * SECOND)
#define LONG_STEP_NS (2 * SECOND)
#define POOLED_NS SECONDS(5)
#define EPISODE_LOST_SHARE 0.02
/* Steps at either end that lose less than this part of what the rest do are noise, or a prelude. */
#define EDGE_SHARE 0.25
/* A worse part is the news if it came well after the start, and is more than a few odd steps. */
#define WORSE_AFTER_NS (5 * SECOND)
#define WORSE_LEAST_NS (3 * SECOND)
#define WORSE_DENSITY 0.6

struct search {
	const struct timeline *timeline;
	const struct time_step *steps;
	const struct score *scores;
	int64_t start_ns, end_ns;
};

/* Steps of a grade or worse, with only short gaps between them. Both ends are such steps. */
struct streak {
	size_t first, last;
	enum grade grade;
};

/* Its part of the window. */
struct streak_totals {
	double lost_ns, max_ns, by_the_line_ns, by_refaults_ns;
	double by_symptom[SYMPTOM_COUNT], by_io[IO_COUNT];
	double steps, steps_ns, length_ns;
};

static double lost_in(const struct search *search, size_t step, enum grade grade)
{
	return search->scores[step].grade >= grade ? search->scores[step].lost_ns[grade] : 0;
}

static bool is_slow(const struct search *search, size_t step, enum grade grade)
{
	return lost_in(search, step, grade) > 0;
}

static bool is_in_window(const struct search *search, size_t step)
{
	return search->steps[step].end_ns > search->start_ns &&
	       search->steps[step].start_ns < search->end_ns;
}

/* A call is counted when it returns, so a long one began before its step did. */
static int64_t began_ns(const struct search *search, size_t index)
{
	const struct time_step *step = &search->steps[index];
	double max_ns = search->scores[index].max_ns;

	if (max_ns < STALL_NS || max_ns < step_length(step))
		return step->start_ns;
	return step->start_ns + (int64_t)(fmin(step_length(step), SECOND) / 2 - max_ns);
}

static int64_t since_of(const struct search *search, struct streak streak)
{
	int64_t since_ns = INT64_MAX;

	for (size_t i = streak.first; i <= streak.last; i++)
		if (is_slow(search, i, streak.grade))
			since_ns = MIN(since_ns, began_ns(search, i));
	return since_ns;
}

/* The first one from `streak->first` on that ends by `last`. */
static bool next_streak(const struct search *search, size_t last, struct streak *streak)
{
	while (streak->first <= last && !is_slow(search, streak->first, streak->grade))
		streak->first++;
	streak->last = streak->first;
	for (size_t i = streak->first + 1; i <= last; i++) {
		const struct time_step *latest = &search->steps[streak->last];

		if (!is_slow(search, i, streak->grade))
			continue;
		if ((double)(began_ns(search, i) - latest->end_ns) >
		    fmax(GAP_NS, step_length(latest)))
			break;
		streak->last = i;
	}
	return streak->first <= last;
}

static struct streak_totals totals_of(const struct search *search, struct streak streak)
{
	struct streak_totals totals = {
		.length_ns = (double)(MIN(search->steps[streak.last].end_ns, search->end_ns) -
				      MAX(since_of(search, streak), search->start_ns)),
	};

	for (size_t i = streak.first; i <= streak.last; i++) {
		const struct score *score = &search->scores[i];
		double lost_ns = lost_in(search, i, streak.grade);

		if (lost_ns <= 0 || !is_in_window(search, i))
			continue;
		totals.steps++;
		totals.steps_ns += step_length(&search->steps[i]);
		totals.lost_ns += lost_ns;
		totals.by_the_line_ns += score->by_the_line ? lost_ns : 0;
		totals.by_refaults_ns += score->by_refaults ? lost_ns : 0;
		totals.by_symptom[score->symptom] += lost_ns;
		totals.by_io[score->io] += lost_ns;
		totals.max_ns = fmax(totals.max_ns, score->max_ns);
	}
	return totals;
}

static size_t index_of_largest(const double *values, size_t count)
{
	size_t largest = 0;

	for (size_t i = 1; i < count; i++)
		if (values[i] > values[largest])
			largest = i;
	return largest;
}

/* Of calls that are steadily near the line, some steps are over it by chance. */
static bool is_over_the_line_as_a_whole(const struct search *search, struct streak streak,
					enum fs_io io)
{
	double count = 0, bytes = 0, sum_ns = 0;
	size_t last = streak.last;

	while (last + 1 < search->timeline->count &&
	       search->steps[last].end_ns - search->steps[streak.first].start_ns < POOLED_NS)
		last++;

	for (size_t i = streak.first; i <= last; i++) {
		count += search->steps[i].io[io].count;
		bytes += search->steps[i].io[io].bytes;
		sum_ns += search->steps[i].io[io].sum_ns;
	}
	return sum_ns >= count * line_for(search->timeline->line_ns, bytes, count);
}

static bool matters(const struct search *search, struct streak streak,
		    const struct streak_totals *totals)
{
	if (totals->by_symptom[SYMPTOM_ERRORS] > 0)
		return true;
	if (totals->lost_ns < LEAST_LOST_NS)
		return false;
	if (totals->max_ns >= STALL_NS)
		return true;
	return totals->lost_ns >= EPISODE_LOST_SHARE * totals->length_ns &&
	       (totals->lost_ns - totals->by_the_line_ns >= LEAST_LOST_NS ||
		is_over_the_line_as_a_whole(search, streak,
					    index_of_largest(totals->by_io, IO_COUNT)));
}

/* Keeps the stretch that loses the most beyond a modest rate, and the part-slow step at its ends.
 */
static struct streak trimmed(const struct search *search, struct streak streak,
			     const struct streak_totals *totals)
{
	double modest = EDGE_SHARE * totals->lost_ns / fmax(totals->length_ns, totals->steps_ns);
	double best_ns = 0, run_ns = 0;
	struct streak core = streak;

	for (size_t i = streak.first, from = i; i <= streak.last; i++) {
		if (run_ns <= 0) {
			run_ns = 0;
			from = i;
		}
		run_ns +=
			lost_in(search, i, streak.grade) - modest * step_length(&search->steps[i]);
		if (run_ns > best_ns && search->steps[i].end_ns > search->start_ns) {
			best_ns = run_ns;
			core = (struct streak){ from, i, streak.grade };
		}
	}
	core.first -=
		core.first > streak.first && is_slow(search, core.first - 1, streak.grade) &&
		(core.first - 1 == streak.first || !is_slow(search, core.first - 2, streak.grade));
	core.last += core.last < streak.last && is_slow(search, core.last + 1, streak.grade);

	struct streak_totals left = totals_of(search, core);

	return matters(search, core, &left) ? core : streak;
}

/* Returns how many streaks of the grade matter within `range`, and sets it to the worst. */
static unsigned pick_worst(const struct search *search, struct streak *range)
{
	struct streak streak = *range;
	size_t last = range->last;
	double worst_ns = 0;
	unsigned found = 0;

	for (; next_streak(search, last, &streak); streak.first = streak.last + 1) {
		struct streak_totals totals = totals_of(search, streak);

		if (!matters(search, streak, &totals))
			continue;
		found++;
		if (totals.lost_ns > worst_ns) {
			worst_ns = totals.lost_ns;
			*range = streak;
		}
	}
	return found;
}

/* A steady slow state must not hide a worse one. */
static struct streak worse_part(const struct search *search, struct streak streak)
{
	for (enum grade grade = GRADE_DEPARTS; grade <= GRADE_WORSENS; grade++) {
		struct streak worse = { streak.first, streak.last, grade };

		if (!pick_worst(search, &worse))
			break;

		struct streak_totals totals = totals_of(search, worse);
		bool lasts = totals.length_ns >= WORSE_LEAST_NS &&
			     totals.steps_ns >= WORSE_DENSITY * totals.length_ns;

		if ((double)(since_of(search, worse) - since_of(search, streak)) >=
			    WORSE_AFTER_NS &&
		    (lasts || totals.max_ns >= STALL_NS))
			streak = worse;
	}
	return streak;
}

static double lost_before(const struct search *search, struct streak streak, size_t end)
{
	double lost_ns = 0;

	for (size_t i = streak.first; i < end; i++)
		lost_ns += lost_in(search, i, streak.grade);
	return lost_ns;
}

/* Back from the streak's start as far as an earlier trouble of its grade. */
static void find_better_stretch(const struct search *search, struct streak streak,
				struct episode *episode)
{
	int64_t trouble_end_ns = 0, first_calls_ns = 0;
	double lost_ns = 0;

	/* The step in which it began is part well and part slow, and may count as either. */
	episode->better_to_ns =
		since_of(search, streak) - (int64_t)step_length(&search->steps[streak.first]);
	episode->better_from_ns = MAX(episode->better_to_ns - BEFORE_NS, search->steps[0].start_ns);
	for (size_t i = streak.first; i--;) {
		const struct time_step *step = &search->steps[i];

		if (step->end_ns > episode->better_to_ns)
			continue;
		if (is_slow(search, i, streak.grade) && step->end_ns > episode->better_from_ns) {
			trouble_end_ns = MAX(trouble_end_ns, step->end_ns);
			lost_ns += lost_in(search, i, streak.grade);
		} else if (!is_slow(search, i, streak.grade) &&
			   (episode->only_refaults ? step->measured
						   : step->io[episode->io].count > 0)) {
			episode->has_better_past = true;
			first_calls_ns = step->start_ns;
		}
	}
	episode->better_from_ns = MAX(episode->better_from_ns, first_calls_ns);
	if (lost_ns >= LEAST_LOST_NS)
		episode->better_from_ns = trouble_end_ns;
}

static bool is_ongoing(const struct search *search, struct streak streak,
		       const struct streak_totals *totals)
{
	const struct time_step *last = &search->steps[streak.last];
	/* A trouble that comes and goes is not over for being between two of its turns. */
	double usual_gap_ns = (totals->length_ns - totals->steps_ns) / totals->steps;

	/* Only the next step tells whether it lasted through a long one. */
	if (step_length(last) > LONG_STEP_NS && streak.last + 1 < search->timeline->count &&
	    last[1].measured)
		return last->end_ns > search->end_ns;
	return (double)(search->end_ns - last->end_ns) <
	       fmax(ONGOING_NS, fmin(2 * usual_gap_ns, GAP_NS));
}

static struct episode episode_of(const struct search *search, struct streak streak)
{
	struct streak_totals totals = totals_of(search, streak);
	const struct time_step *first = &search->steps[streak.first];
	struct episode episode = {
		.symptom = index_of_largest(totals.by_symptom, SYMPTOM_COUNT),
		.io = index_of_largest(totals.by_io, IO_COUNT),
		.since_ns = since_of(search, streak),
		.until_ns = MIN(search->steps[streak.last].end_ns, search->end_ns),
		.since_step_ns = (int64_t)step_length(first),
		.until_step_ns = (int64_t)step_length(&search->steps[streak.last]),
		.at_edge = !streak.first || !first[-1].measured,
		.ongoing = is_ongoing(search, streak, &totals),
		.only_refaults = totals.by_refaults_ns > 0 &&
				 totals.lost_ns - totals.by_refaults_ns < LEAST_LOST_NS,
		.lost_ns = totals.lost_ns,
	};

	/* Later on, the baseline may have learnt from this very streak. */
	if (search->scores[streak.first].io == episode.io)
		episode.usual_ns = search->scores[streak.first].usual_ns[streak.grade];
	return episode;
}

bool episode_find(const struct timeline *timeline, const struct score *scores, int64_t start_ns,
		  int64_t end_ns, struct episode *episode)
{
	struct search search = { timeline, timeline->steps, scores, start_ns, end_ns };
	struct streak whole = { 0, timeline->count - 1, GRADE_SLOW };
	unsigned found = timeline->count ? pick_worst(&search, &whole) : 0;

	if (!found)
		return false;

	struct streak worse = worse_part(&search, whole);
	struct streak_totals totals = totals_of(&search, worse);
	struct streak core = trimmed(&search, worse, &totals);
	bool has_prelude = lost_before(&search, worse, core.first) >= LEAST_LOST_NS;

	*episode = episode_of(&search, core);
	episode->others = found - 1;
	if (lost_before(&search, whole, core.first) >= LEAST_LOST_NS)
		episode->milder_since_ns = since_of(&search, whole);
	find_better_stretch(&search, has_prelude ? worse : core, episode);
	if (!episode->has_better_past)
		episode->usual_ns = 0;
	return true;
}
