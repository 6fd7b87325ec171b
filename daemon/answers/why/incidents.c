/* SPDX-License-Identifier: MIT */
/* One incident is one finding, however many activities it slows: the worst-hit victim leads it. */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/why/causes/cause.h"
#include "proto/label.h"

#define SAME_ONSET_NS SECONDS(10)
#define OVERLAP_SLACK_NS SECONDS(2)

/* A finding must agree with its own figures. */
static bool is_unfounded(const struct finding *trouble)
{
	if (trouble->episode.only_refaults)
		return finding_root(trouble) != &memory_cause;
	return trouble->episode.symptom != SYMPTOM_STUCK && finding_is_no_slower(trouble);
}

/* Whether half of the first's time lies within the second's. */
static bool lies_within(const struct finding *a, const struct finding *b)
{
	int64_t common_ns =
		MIN(a->span.end_ns, b->span.end_ns) - MAX(a->span.start_ns, b->span.start_ns);

	return 2 * (common_ns + OVERLAP_SLACK_NS) >= a->span.end_ns - a->span.start_ns;
}

static bool are_on_one_filesystem(const struct finding *a, const struct finding *b)
{
	return a->activity.fsid && a->activity.fsid == b->activity.fsid;
}

static bool waits_as_a_culprit_of(const struct finding *trouble, const struct finding *other)
{
	return trouble != other && trouble->waiter_count &&
	       trouble->episode.symptom != SYMPTOM_ERRORS && lies_within(trouble, other) &&
	       finding_blames(other, trouble->waiters[0].who) &&
	       (are_on_one_filesystem(trouble, other) || findings_share_a_disk(trouble, other) ||
		finding_root(trouble) == finding_root(other));
}

static struct who main_culprit(const struct finding *finding)
{
	const struct verdict *verdict = &finding->verdict;

	return verdict->neighbours.count ? verdict->neighbours.loads[0].who : (struct who){ 0 };
}

/* A disk that somebody fills is news of its own, unless the finding leads there. */
static bool accounts_for_disk(const struct finding *lead, const struct finding *disk)
{
	return chain_has(lead, &disk_cause) ||
	       (!disk->verdict.neighbours.count && lead->split_ns[CAUSE_DISK] &&
		4 * lead->split_ns[CAUSE_DISK] >= cause_total(lead->split_ns));
}

static bool share_a_root(const struct finding *lead, const struct finding *other)
{
	const struct cause_rule *root = finding_root(lead), *others = finding_root(other);
	bool on_one_disk = findings_share_a_disk(lead, other);

	if ((root == &errors_cause) != (others == &errors_cause))
		return false;
	/* The disk's own figures are part of whatever made its users wait. */
	if (source_is_by_disk(other->activity.source) && on_one_disk &&
	    (root == &errors_cause || root == &memory_cause || accounts_for_disk(lead, other)))
		return true;
	if (root->reach == REACH_DISK && others->reach == REACH_DISK)
		return on_one_disk || are_on_one_filesystem(lead, other);
	if (root != others)
		return false;
	if (root->reach == REACH_LIMIT)
		return same_text(lead->verdict.limit.file, other->verdict.limit.file) &&
		       same_text(lead->verdict.limit.cgroup, other->verdict.limit.cgroup);
	return lead->activity.fsid == other->activity.fsid &&
	       (lead->activity.fsid || !source_is_by_disk(lead->activity.source));
}

static bool belongs_to(const struct finding *other, const struct finding *lead)
{
	int64_t apart_ns = llabs(lead->episode.since_ns - other->episode.since_ns) -
			   MAX(lead->episode.since_step_ns, other->episode.since_step_ns);
	bool is_same_activity = activities_are_alike(&lead->activity, &other->activity) &&
				lead->activity.fsid == other->activity.fsid &&
				!source_is_by_disk(lead->activity.source);

	if (is_same_activity || !(lies_within(lead, other) || lies_within(other, lead)))
		return false;
	if (waits_as_a_culprit_of(other, lead) && !finding_blames(other, other->waiters[0].who))
		return true;
	/* One that is over must not hide one that is not. */
	if (other->episode.ongoing && !lead->episode.ongoing &&
	    other->episode.until_ns - lead->episode.until_ns > SAME_ONSET_NS)
		return false;
	return share_a_root(lead, other) &&
	       (apart_ns <= SAME_ONSET_NS || same_who(main_culprit(lead), main_culprit(other)));
}

static int rank_of(const struct finding *trouble)
{
	const struct episode *episode = &trouble->episode;
	bool is_urgent = trouble->stuck.ongoing || episode->symptom == SYMPTOM_ERRORS;

	if (!trouble->activity.fsid && episode->symptom == SYMPTOM_STUCK &&
	    trouble->cause == CAUSE_OTHER)
		return 16;
	return 8 * trouble->is_a_culprit + 4 * source_is_by_disk(trouble->activity.source) +
	       (is_urgent ? 0 : 1 + !episode->has_better_past);
}

static int worst_first(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left;
	const struct finding *b = *(struct finding *const *)right;
	double a_lost = a->episode.lost_ns + (double)breakdown_sum(a->errors);
	double b_lost = b->episode.lost_ns + (double)breakdown_sum(b->errors);

	if (rank_of(a) != rank_of(b))
		return rank_of(a) - rank_of(b);
	return (a_lost < b_lost) - (a_lost > b_lost);
}

static bool has_waiter(const struct waiter *waiters, size_t count, struct who who)
{
	for (size_t i = 0; i < count; i++)
		if (same_who(waiters[i].who, who))
			return true;
	return false;
}

/* A culprit waits a great deal too, but those that it holds up are the news. */
static void list_victims(struct finding *lead)
{
	struct finding **also = BUFFER_ITEMS(&lead->also, struct finding *);
	size_t also_count = BUFFER_COUNT(&lead->also, struct finding *), count = 0;
	struct waiter victims[MAX_NAMED];

	for (size_t at = 0; at <= also_count; at++) {
		const struct finding *part = at ? also[at - 1] : lead;

		for (size_t i = 0; i < part->waiter_count && count < MAX_NAMED; i++)
			if (!finding_blames(lead, part->waiters[i].who) &&
			    !has_waiter(victims, count, part->waiters[i].who))
				victims[count++] = part->waiters[i];
	}
	for (lead->waiter_count = 0; lead->waiter_count < count; lead->waiter_count++)
		lead->waiters[lead->waiter_count] = victims[lead->waiter_count];
}

static void place(struct report *report, struct finding *trouble)
{
	for (size_t i = 0; i < report->finding_count; i++) {
		if (belongs_to(trouble, report->findings[i])) {
			*BUFFER_PUSH(&report->findings[i]->also, struct finding *) = trouble;
			return;
		}
	}
	if (trouble->verdict.only_busy)
		report->busy = report->busy ? report->busy : trouble;
	else if (report->finding_count < MAX_FINDINGS)
		report->findings[report->finding_count++] = trouble;
	else
		report->truncated = true;
}

void findings_gather(struct report *report)
{
	size_t count = BUFFER_COUNT(&report->troubles, struct finding *);

	BUFFER_FOR_EACH (struct finding *, trouble, &report->troubles)
		BUFFER_FOR_EACH (struct finding *, other, &report->troubles)
			(*trouble)->is_a_culprit |=
				!source_is_by_disk((*other)->activity.source) &&
				waits_as_a_culprit_of(*trouble, *other) &&
				!finding_blames(*trouble, (*trouble)->waiters[0].who);
	if (count)
		qsort(report->troubles.data, count, sizeof(struct finding *), worst_first);
	BUFFER_FOR_EACH (struct finding *, trouble, &report->troubles)
		if (!is_unfounded(*trouble))
			place(report, *trouble);
	for (size_t i = 0; i < report->finding_count; i++)
		list_victims(report->findings[i]);
}
