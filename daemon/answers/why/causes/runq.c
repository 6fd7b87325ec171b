/* SPDX-License-Identifier: MIT */
/* A wait for a CPU that others use. */
#include "daemon/answers/why/causes/cause.h"
#include "proto/label.h"

#define LEAST_NS_A_SECOND 0.1e9
#define LEAST_OF_WAITER 0.25
#define MAIN_WAITER_SHARE 0.25
#define OWN_LOAD_SHARE 0.75
#define GROWTH_FACTOR 2
/* A task that shares a crowded CPU waits for it too. */
#define CONTENDED_SHARE 0.05

static bool is_main_waiter(const struct finding *finding, struct who who)
{
	for (size_t i = 0; i < finding->waiter_count; i++)
		if (same_who(finding->waiters[i].who, who))
			return (double)finding->waiters[i].waited_ns >=
			       MAIN_WAITER_SHARE * (double)finding->waiters[0].waited_ns;
	return false;
}

static const struct breakdown *by_who(struct finding *finding, const struct metric *metric,
				      enum when when)
{
	return evidence(
		finding,
		(struct question){ .metric = metric, of_everyone, when, { "cgroup", "app" } });
}

/* One that wants as much of the CPUs as it did while all was well has changed nothing. */
static bool has_grown(struct finding *finding, struct who who, double used_ns)
{
	if (!finding->episode.has_better_past)
		return true;

	const struct breakdown *before = by_who(finding, &cpu_usage_metric, JUST_BEFORE);

	return used_ns / finding_seconds(finding) * before->seconds >=
	       GROWTH_FACTOR * (double)breakdown_figures(before, who.cgroup, who.app).sum;
}

static void name_users(struct finding *finding, struct who waiter, double least_wait_share)
{
	const struct breakdown *users = by_who(finding, &cpu_usage_metric, DURING);
	const struct breakdown *waits = by_who(finding, &runq_latency_metric, DURING);
	double own_ns = (double)breakdown_figures(users, waiter.cgroup, waiter.app).sum;

	FOR_EACH_BREAKDOWN_ROW (row, users) {
		struct who who = { row->labels[0], row->labels[1] };
		double used_ns = (double)row->now.sum;
		struct load load = { .who = who,
				     .resource = RESOURCE_CPU,
				     .unit = UNIT_NS,
				     .amount = row->now.sum,
				     .share = used_ns / (double)breakdown_sum(users) };

		/* The kernel's workers do the work of others. */
		if (!who_may_be_blamed(who) || label_matches("kworker/*", who.app) ||
		    used_ns < LEAST_NS_A_SECOND * users->covered)
			continue;
		if (is_main_waiter(finding, who)) {
			if (load.share >= OWN_LOAD_SHARE)
				finding->verdict.own_load = load;
		} else if (used_ns >= LEAST_OF_WAITER * own_ns &&
			   has_grown(finding, who, used_ns) &&
			   (double)breakdown_figures(waits, who.cgroup, who.app).sum >=
				   least_wait_share * used_ns) {
			load_list_add(&finding->verdict.neighbours, load);
		}
	}
}

static bool judge(struct finding *finding, struct who who)
{
	struct verdict *verdict = &finding->verdict;
	bool is_of_holder = verdict->links > 1;

	if (is_of_holder)
		find_quota(finding, &who);
	/* It is the same wait under a better name, and not a link beyond it. */
	if (verdict->quota.reached) {
		verdict->links--;
		return chain_follow(finding, &quota_cause, who);
	}
	if (is_of_holder || !who_is_known(who))
		return is_of_holder;
	name_users(finding, who, CONTENDED_SHARE);
	/* One with a higher priority takes the CPU without ever waiting for it. */
	if (!verdict->neighbours.count && !verdict->own_load.who.app)
		name_users(finding, who, 0);
	verdict->only_busy = !verdict->neighbours.count && same_who(verdict->own_load.who, who) &&
			     finding->waiter_count == 1;
	return true;
}

static void advise(struct prose *prose, const struct finding *finding)
{
	const struct load_list *neighbours = &finding->verdict.neighbours;

	if (!neighbours->count) {
		say(prose, "see who uses the CPUs, and who waits, with `iolens runq`");
		return;
	}
	say(prose, "move ");
	say_who(prose, neighbours->loads[0].who);
	say(prose, " to other CPUs, or give it a lower cpu.weight");
}

static void find_gaps(const struct finding *finding)
{
	gap_in_evidence(finding, &cpu_throttled_metric, "throttling by a CPU quota");
	if (!finding_recording(finding)->status.collectors[COLLECTOR_SCHED].attribution)
		gap_in_finding(finding, "who used the CPUs", "attribution is off for sched");
}

const struct cause_rule runq_cause = {
	.name = "runq",
	.phrase = "waiting for a CPU",
	.reach = REACH_LIMIT,
	.judge = judge,
	.advise = advise,
	.find_gaps = find_gaps,
};
