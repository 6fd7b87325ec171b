/* SPDX-License-Identifier: MIT */
/* A wait for memory: that of the cgroup which is at its limit, or else the host's. */
#include <string.h>

#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/causes/settings.h"

#define REFAULTED_SHARE 0.5
#define LEAST_REFAULTED_BYTES (MIB / 4)

/* The most often hit limit of the cgroup or one above it. */
static const struct breakdown_row *limit_hit_by(struct finding *finding, const char *cgroup)
{
	const struct breakdown *hits =
		evidence(finding, (struct question){ .metric = &memory_limit_hits_metric,
						     of_everyone,
						     DURING,
						     { "cgroup", "limit" } });

	for (size_t i = 0; i < hits->count; i++)
		if (hits->rows[i].now.sum && cgroup_is_within(cgroup, hits->rows[i].labels[0]))
			return &hits->rows[i];
	return NULL;
}

static struct setting setting_of_hit(struct finding *finding, const struct breakdown_row *hit)
{
	return setting_of_cgroup(finding, hit->labels[0],
				 strcmp(hit->labels[1], "high") ? "memory.max" : "memory.high");
}

static struct query *of_its_reads(const struct finding *finding, const struct question *question,
				  struct span span)
{
	struct query *query = of_everyone(finding, question, span);

	query_where(query, "op", "read");
	return query;
}

/* Any stream of reads fills a cgroup to its limit. Only reading the same again is a lack. */
bool note_thrashing(struct finding *finding, struct who who)
{
	const struct breakdown_row *hit = limit_hit_by(finding, who.cgroup);

	if (!hit)
		return false;

	const struct breakdown *refaults = evidence(
		finding,
		(struct question){
			.metric = &memory_refaults_metric, of_everyone, DURING, { "cgroup" } });
	const struct breakdown *reads = evidence(
		finding,
		(struct question){
			.metric = &block_bytes_metric, of_its_reads, DURING, { "cgroup" } });
	double refaulted = (double)breakdown_figures(refaults, who.cgroup, NULL).sum;

	if (refaulted < LEAST_REFAULTED_BYTES || finding->verdict.thrashing ||
	    refaulted < REFAULTED_SHARE * (double)breakdown_figures(reads, who.cgroup, NULL).sum)
		return false;
	finding->verdict.thrashing = who.cgroup;
	note_setting(finding, setting_of_hit(finding, hit));
	return true;
}

static bool judge(struct finding *finding, struct who who)
{
	const struct breakdown_row *hit = limit_hit_by(finding, who.cgroup);

	if (hit) {
		finding->verdict.limit = setting_of_hit(finding, hit);
		finding->verdict.limit_hits = hit->now.sum;
	} else {
		note_settings_named(finding, "swappiness");
	}
	return true;
}

static void explain(struct prose *prose, const struct finding *finding)
{
	const struct verdict *verdict = &finding->verdict;

	if (verdict->limit.file) {
		say(prose, "Memory: %s ran into its %s ", verdict->limit.cgroup,
		    setting_name(verdict->limit));
		say_count(prose, verdict->limit_hits, "time");
	} else {
		say(prose, "Memory: no limit of the waiter's cgroup was seen to be hit, which "
			   "leaves the host");
	}
	end_sentence(prose);
}

static void advise(struct prose *prose, const struct finding *finding)
{
	if (!finding->verdict.limit.file) {
		say(prose, "see what uses the host's memory: /proc/meminfo, and memory.current of "
			   "each cgroup");
		return;
	}
	say(prose, "raise the limit, or have the cgroup use less: ");
	say_setting(prose, finding->verdict.limit);
}

static void find_gaps(const struct finding *finding)
{
	gap_in_evidence(finding, &memory_limit_hits_metric, "the cgroups' memory limits");
}

const struct cause_rule memory_cause = {
	.name = "memory",
	.phrase = "waiting for memory",
	.reach = REACH_LIMIT,
	.judge = judge,
	.explain = explain,
	.advise = advise,
	.find_gaps = find_gaps,
};
