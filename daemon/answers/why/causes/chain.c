/* SPDX-License-Identifier: MIT */
/* Follows a trouble from what its calls waited for to the root. */
#include "daemon/answers/why/causes/cause.h"

const struct cause_rule *const measured_causes[CAUSE_COUNT] = {
	[CAUSE_CPU] = &cpu_cause,           [CAUSE_RUNQ] = &runq_cause,
	[CAUSE_DISK] = &disk_cause,         [CAUSE_JOURNAL] = &journal_cause,
	[CAUSE_DIRTY] = &dirty_cause,       [CAUSE_NETWORK] = &network_cause,
	[CAUSE_OTHER] = &other_cause,       [CAUSE_LOCK] = &lock_cause,
	[CAUSE_FREEZE] = &freeze_cause,     [CAUSE_MEMORY] = &memory_cause,
	[CAUSE_THROTTLE] = &throttle_cause, [CAUSE_FUSE] = &fuse_cause,
};

bool chain_has(const struct finding *finding, const struct cause_rule *rule)
{
	for (size_t i = 0; i < finding->verdict.links; i++)
		if (finding->verdict.chain[i] == rule)
			return true;
	return false;
}

const struct cause_rule *finding_root(const struct finding *finding)
{
	return finding->verdict.chain[finding->verdict.links - 1];
}

bool chain_follow(struct finding *finding, const struct cause_rule *rule, struct who who)
{
	struct verdict before = finding->verdict;

	if (before.links == MAX_LINKS || chain_has(finding, rule))
		return false;
	finding->verdict.chain[finding->verdict.links++] = rule;
	if (rule->judge(finding, who))
		return true;
	/* What the calls waited for was measured, and stays. */
	if (before.links)
		finding->verdict = before;
	return false;
}

void verdict_reach(struct finding *finding)
{
	const struct source *source = finding_source(finding);
	struct who who = finding->waiter_count ? finding->waiters[0].who : (struct who){ "", "" };

	finding->verdict = (struct verdict){ .rate_before = -1 };
	if (source->measure == MEASURE_FAILURES) {
		chain_follow(finding, &errors_cause, who);
		return;
	}
	if (!source->causes)
		infer_cause(finding, who);
	if (finding->cause_ns[CAUSE_RUNQ] || finding->cause == CAUSE_RUNQ)
		find_quota(finding, NULL);
	chain_follow(finding, measured_causes[finding->cause], who);
	if (evidence_went_wrong(finding))
		finding->verdict = (struct verdict){ .chain = { measured_causes[finding->cause] },
						     .links = 1,
						     .rate_before = -1 };
}
