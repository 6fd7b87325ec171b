/* SPDX-License-Identifier: MIT */
/* A wait for a kernel lock: who holds it, and what holds the holder up. */
#include <stdlib.h>

#include "daemon/answers/why/causes/cause.h"
#include "proto/memory.h"

#define HOLDER_LEAST_SHARE 0.3
/* The holder's own wait is a link when it takes this much of the finding's length. */
#define HELD_UP_SHARE 0.25

static int longest_first(const void *left, const void *right)
{
	const struct holding *a = left, *b = right;

	return (a->held_ns < b->held_ns) - (a->held_ns > b->held_ns);
}

static void name_holders(struct finding *finding)
{
	double total_ns = 0;

	BUFFER_FOR_EACH (const struct holding, holding, &finding->holdings)
		total_ns += (double)holding->held_ns;
	BUFFER_FOR_EACH (const struct holding, holding, &finding->holdings)
		if (holding->others_ns && (double)holding->held_ns >= HOLDER_LEAST_SHARE * total_ns)
			load_list_add(&finding->verdict.holders,
				      (struct load){
					      .who = { holding->cgroup, holding->app },
					      .resource = RESOURCE_LOCK,
					      .fsid = finding->activity.fsid,
					      .unit = UNIT_NS,
					      .amount = holding->held_ns,
					      .share = (double)holding->held_ns / total_ns,
				      });
}

/* A call that has not returned is in no metric. */
static void add_stuck_time(const struct finding *finding, struct who who,
			   uint64_t cause_ns[CAUSE_COUNT])
{
	struct stuck_calls stuck = stuck_calls_during(&finding_recording(finding)->stuck_calls,
						      span_period(finding->span));

	for (size_t i = 0; i < stuck.count; i++) {
		const struct call_record *record = stuck.calls[i];

		if ((int64_t)record->end_ns >= finding->span.end_ns &&
		    same_who(who, (struct who){ record->call.cgroup, record->call.app }))
			cause_ns[record->waiting] += record->duration_ns;
	}
	free(stuck.calls);
}

static void follow_holder(struct finding *finding, struct who who)
{
	static const struct metric *const metrics[] = { &fs_time_metric, &fs_other_time_metric,
							&wait_latency_metric };
	uint64_t cause_ns[CAUSE_COUNT] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		const struct breakdown *times =
			evidence(finding, (struct question){ .metric = metrics[i],
							     of_someone,
							     DURING,
							     { "cause" },
							     .who = who });

		for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
			cause_ns[cause] += breakdown_figures(times, cause_names[cause], NULL).sum;
	}
	add_stuck_time(finding, who, cause_ns);
	cause_ns[CAUSE_LOCK] = 0;

	enum cause cause = largest_cause(cause_ns);

	if ((double)cause_ns[cause] >= HELD_UP_SHARE * finding_seconds(finding) * SECOND)
		chain_follow(finding, measured_causes[cause], who);
}

static bool judge(struct finding *finding, struct who who)
{
	struct holding *holdings = BUFFER_ITEMS(&finding->holdings, struct holding);
	size_t count = BUFFER_COUNT(&finding->holdings, struct holding);

	if (count)
		qsort(holdings, count, sizeof(*holdings), longest_first);
	if (!count || !holdings->held_ns)
		return false;
	name_holders(finding);
	follow_holder(finding, (struct who){ holdings->cgroup, holdings->app });
	return true;
}

static const struct holding *main_holder(const struct finding *finding)
{
	const struct holding *first = BUFFER_ITEMS(&finding->holdings, struct holding);

	return finding->holdings.length && first->held_ns ? first : NULL;
}

static void explain(struct prose *prose, const struct finding *finding)
{
	const struct holding *holder = main_holder(finding);

	if (!holder || holder->others_ns || finding->verdict.holders.count)
		return;
	say(prose, "Lock: the threads of ");
	say_who(prose, (struct who){ holder->cgroup, holder->app });
	say(prose, " wait for each other");
	end_sentence(prose);
}

static void advise(struct prose *prose, const struct finding *finding)
{
	const struct holding *holder = main_holder(finding);

	if (holder)
		say(prose, "give %s a file or directory of its own; ", holder->app);
	say(prose, "`iolens slow` and `iolens stuck` name the files");
}

static void find_gaps(const struct finding *finding)
{
	if (!main_holder(finding))
		gap_in_finding(
			finding, "who held the lock",
			"the kernel records only writers, from Linux 5.19, and they are kept "
			"only for calls in the slow log");
}

const struct cause_rule lock_cause = {
	.name = "lock",
	.phrase = "waiting for a lock",
	.reach = REACH_FILESYSTEM,
	.judge = judge,
	.explain = explain,
	.advise = advise,
	.find_gaps = find_gaps,
};
