/* SPDX-License-Identifier: MIT */
/* Blame needs a large share of the resource, and growth. docs/why.md gives the rules in words. */
#include "daemon/answers/why/causes/loads.h"

#include <stdlib.h>
#include <string.h>

#include "proto/label.h"

#define GROWTH_FACTOR 3
#define TOTAL_GROWTH_FACTOR 2
#define GROWN_LEAST_SHARE 0.6
#define NAMED_LEAST_SHARE 0.15
#define OWN_LEAST_SHARE 0.5
#define DOMINANT_SHARE 0.75
#define LEAST_WORK 16
#define LEAST_WORK_A_SECOND 4
#define OUTWEIGHS_FACTOR 2
#define VICTIM_LEAST_SHARE 0.05
#define VICTIM_SLOWER_FACTOR 1.5

static bool is_same_owner(const struct load *a, const struct load *b)
{
	return same_who(a->who, b->who) && (a->who.app || same_text(a->origin, b->origin));
}

static void add_work(struct tally_of_load *sum, const struct tally_of_load *tally)
{
	sum->count += tally->count;
	sum->bytes += tally->bytes;
	sum->work_before += tally->work_before;
}

void loads_add(struct loads *loads, struct tally_of_load tally)
{
	BUFFER_FOR_EACH (struct tally_of_load, known, &loads->all) {
		if (!is_same_owner(&known->load, &tally.load))
			continue;
		if (work_of(&tally) > work_of(known))
			known->load = tally.load;
		add_work(known, &tally);
		return;
	}
	*BUFFER_PUSH(&loads->all, struct tally_of_load) = tally;
}

static bool is_load_of(const struct load *load, struct who who)
{
	return load_list_has(&(struct load_list){ { *load }, 1 }, who);
}

/* With its cgroup's write-back, since the same pages may go out either way. */
static struct tally_of_load whole_load_of(const struct loads *loads, struct who who)
{
	struct tally_of_load whole = { 0 };

	BUFFER_FOR_EACH (const struct tally_of_load, tally, &loads->all)
		if (is_load_of(&tally->load, who))
			add_work(&whole, tally);
	return whole;
}

static struct tally_of_load total_of(const struct loads *loads)
{
	struct tally_of_load total = { 0 };

	BUFFER_FOR_EACH (const struct tally_of_load, tally, &loads->all)
		add_work(&total, tally);
	return total;
}

static bool has_grown(const struct loads *loads, const struct tally_of_load *tally)
{
	return work_of(tally) / loads->seconds >= GROWTH_FACTOR * tally->work_before;
}

static bool suffers(const struct finding *finding, const struct waiter *waiter)
{
	const struct waiter *first = finding->waiters;

	if (waiter->calls.count &&
	    (double)waiter->calls.mean < VICTIM_SLOWER_FACTOR * (double)waiter->calls_before.mean)
		return false;
	return (double)waiter->waited_ns >= LEAST_LOST_NS / 2 ||
	       (double)(waiter->waited_ns + waiter->count) >=
		       VICTIM_LEAST_SHARE * (double)(first->waited_ns + first->count);
}

static bool holds_up_another(const struct finding *finding, const struct loads *loads,
			     const struct tally_of_load *tally)
{
	for (size_t i = 0; i < finding->waiter_count; i++) {
		const struct waiter *waiter = &finding->waiters[i];
		struct tally_of_load own = whole_load_of(loads, waiter->who);
		double factor = has_grown(loads, &own) ? OUTWEIGHS_FACTOR : 1;

		if (who_is_known(waiter->who) && !is_load_of(&tally->load, waiter->who) &&
		    suffers(finding, waiter) && work_of(tally) >= factor * work_of(&own))
			return true;
	}
	return false;
}

/* In bytes or in requests, whichever it has the larger share of. */
static struct load measured_load(const struct tally_of_load *tally,
				 const struct tally_of_load *total)
{
	struct load load = tally->load;
	double of_count = total->count > 0 ? tally->count / total->count : 0;
	double of_bytes = total->bytes > 0 ? tally->bytes / total->bytes : 0;

	load.unit = of_bytes >= of_count ? UNIT_BYTES : UNIT_COUNT;
	load.amount = (uint64_t)(load.unit == UNIT_BYTES ? tally->bytes : tally->count);
	load.share = load.unit == UNIT_BYTES ? of_bytes : of_count;
	return load;
}

static bool growth_explains_it(const struct finding *finding, const struct loads *loads,
			       const struct tally_of_load *total)
{
	double grown = 0;

	BUFFER_FOR_EACH (const struct tally_of_load, tally, &loads->all)
		grown += has_grown(loads, tally) ? work_of(tally) : 0;
	if (!loads->past_is_known || (!finding->episode.has_better_past && !loads->is_crowded))
		return false;
	if (loads->may_have_slowed &&
	    work_of(total) / loads->seconds < TOTAL_GROWTH_FACTOR * total->work_before)
		return false;
	return grown >= GROWN_LEAST_SHARE * work_of(total) && grown >= LEAST_WORK &&
	       grown >= LEAST_WORK_A_SECOND * loads->seconds;
}

static bool waiter_brought_it_on(const struct finding *finding, const struct loads *loads)
{
	struct tally_of_load own = whole_load_of(loads, finding->waiters[0].who);
	struct tally_of_load total = total_of(loads);

	return (finding->episode.has_better_past || loads->was_faster) && has_grown(loads, &own) &&
	       work_of(&own) >= OWN_LEAST_SHARE * work_of(&total);
}

static void name(struct finding *finding, const struct loads *loads,
		 const struct tally_of_load *tally, struct load load)
{
	struct verdict *verdict = &finding->verdict;

	if (!load.who.app) {
		if (load.origin && *load.origin)
			load_list_add(&verdict->unowned, load);
	} else if (!who_may_be_blamed(load.who) || load_list_has(&verdict->holders, load.who)) {
		return;
	} else if (!finding->waiter_count || holds_up_another(finding, loads, tally)) {
		load_list_add(&verdict->neighbours, load);
	} else if (is_load_of(&load, finding->waiters[0].who) && !verdict->neighbours.count &&
		   waiter_brought_it_on(finding, loads)) {
		verdict->own_load = load;
	}
}

static int largest_first(const void *left, const void *right)
{
	double a = work_of(left), b = work_of(right);

	return (a < b) - (a > b);
}

bool loads_blame(struct finding *finding, struct loads *loads)
{
	struct tally_of_load total = total_of(loads);
	/* Where all began together, growth tells nobody from the others. */
	double least_share = finding->episode.has_better_past ? NAMED_LEAST_SHARE : DOMINANT_SHARE;

	if (work_of(&total) <= 0)
		return false;
	qsort(loads->all.data, BUFFER_COUNT(&loads->all, struct tally_of_load),
	      sizeof(struct tally_of_load), largest_first);
	finding->verdict.heaviest =
		measured_load(BUFFER_ITEMS(&loads->all, struct tally_of_load), &total);
	if (!growth_explains_it(finding, loads, &total))
		return false;
	BUFFER_FOR_EACH (const struct tally_of_load, tally, &loads->all)
		if (has_grown(loads, tally) && work_of(tally) >= least_share * work_of(&total))
			name(finding, loads, tally, measured_load(tally, &total));

	const struct verdict *verdict = &finding->verdict;

	finding->verdict.load_is_new = finding->episode.has_better_past ||
				       verdict->own_load.who.app || verdict->neighbours.count ||
				       verdict->unowned.count;
	return verdict->load_is_new;
}

bool loads_are_the_waiters_own(const struct finding *finding, const struct loads *loads)
{
	struct tally_of_load total = total_of(loads);

	if (!finding->waiter_count || work_of(&total) <= 0 || finding->verdict.neighbours.count)
		return false;

	struct tally_of_load own = whole_load_of(loads, finding->waiters[0].who);

	return work_of(&own) >= DOMINANT_SHARE * work_of(&total);
}

bool blame_file_loads(struct finding *finding, enum file_load kind)
{
	struct loads loads = loads_of_files(finding, kind);

	/* The dirty pages are the resource itself, and whoever wrote them has filled it. */
	loads.is_crowded = kind == LOAD_OF_DIRTY_PAGES;
	loads.may_have_slowed = true;

	bool explains = loads_blame(finding, &loads);

	buffer_release(&loads.all);
	return explains;
}
