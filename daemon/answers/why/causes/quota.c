/* SPDX-License-Identifier: MIT */
/* A wait for a CPU that a cgroup's own cpu.max imposes. */
#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/causes/settings.h"

/* Throttled for this much of its waiting, or of the whole time, a cgroup is at its quota. */
#define SHARE_OF_WAIT 0.5
#define SHARE_OF_TIME_THROTTLED 0.25

static struct quota quota_of(struct finding *finding, const char *cgroup, double wait_ns)
{
	const struct breakdown *throttled = evidence(
		finding,
		(struct question){
			.metric = &cpu_throttled_metric, of_everyone, DURING, { "cgroup" } });

	/* The most throttled comes first. */
	for (size_t i = 0; i < throttled->count; i++) {
		const struct breakdown_row *row = &throttled->rows[i];
		double throttled_ns = (double)row->now.sum;

		if (row->now.sum && cgroup_is_within(cgroup, row->labels[0]))
			return (struct quota){
				.cgroup = row->labels[0],
				.throttled_ns = row->now.sum,
				.seconds = throttled->covered,
				.reached =
					(wait_ns > 0 && throttled_ns >= SHARE_OF_WAIT * wait_ns) ||
					throttled_ns >= SHARE_OF_TIME_THROTTLED * SECOND *
								throttled->covered,
			};
	}
	return (struct quota){ 0 };
}

static struct quota quota_of_waiters(struct finding *finding)
{
	const struct breakdown *waits =
		evidence(finding, (struct question){ .metric = &runq_latency_metric,
						     of_its_waiters_cgroups,
						     DURING,
						     { "cgroup" } });
	uint64_t waited_ns = 0, at_quota_ns = 0;
	struct quota found = { 0 };

	for (size_t i = 0; i < finding->waiter_count && i < MAX_NAMED; i++) {
		const struct waiter *waiter = &finding->waiters[i];
		const struct breakdown_row *wait = breakdown_find(waits, waiter->who.cgroup, NULL);
		struct quota quota =
			quota_of(finding, waiter->who.cgroup,
				 (double)(wait ? wait->now.sum : waiter->cause_ns[CAUSE_RUNQ]));

		waited_ns += waiter->cause_ns[CAUSE_RUNQ];
		at_quota_ns += quota.reached ? waiter->cause_ns[CAUSE_RUNQ] : 0;
		if (!found.cgroup || (quota.reached && !found.reached))
			found = quota;
	}
	found.reached &= 2 * at_quota_ns >= waited_ns;
	return found;
}

void find_quota(struct finding *finding, const struct who *holder)
{
	if (holder)
		finding->verdict.quota = quota_of(finding, holder->cgroup, 0);
	else if (finding->waiter_count)
		finding->verdict.quota = quota_of_waiters(finding);
}

static bool judge(struct finding *finding, struct who who)
{
	finding->verdict.limit =
		setting_of_cgroup(finding, finding->verdict.quota.cgroup, "cpu.max");
	return true;
}

static void advise(struct prose *prose, const struct finding *finding)
{
	say(prose, "raise the quota, or give the cgroup less to do: ");
	say_setting(prose, finding->verdict.limit);
}

const struct cause_rule quota_cause = {
	.name = "quota",
	.phrase = "waiting for a CPU",
	.reach = REACH_LIMIT,
	.judge = judge,
	.advise = advise,
};
