/* SPDX-License-Identifier: MIT */
/* I/O that a limit holds back: io.max, io.latency, iocost, or write-back throttling. */
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/causes/settings.h"
#include "proto/memory.h"

/* A limit is enforced over short slices, so one that bites need not be used in full. */
#define AT_LIMIT_SHARE 0.5

static double rate_within(struct finding *finding, const struct metric *metric, const char *cgroup,
			  const char *op)
{
	const struct breakdown *all = evidence(
		finding,
		(struct question){ .metric = metric, of_its_disks, DURING, { "cgroup", "op" } });
	double sum = 0;

	for (size_t i = 0; i < all->count; i++)
		if (cgroup_is_within(all->rows[i].labels[0], cgroup) &&
		    !strcmp(all->rows[i].labels[1], op))
			sum += (double)all->rows[i].now.sum;
	return sum / finding_seconds(finding);
}

static bool is_used_up(struct finding *finding, struct setting io_max)
{
	static const struct {
		const char *key, *op;
		const struct metric *metric;
	} keys[] = {
		{ "rbps=", "read", &block_bytes_metric },
		{ "wbps=", "write", &block_bytes_metric },
		{ "riops=", "read", &block_requests_metric },
		{ "wiops=", "write", &block_requests_metric },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *key = strstr(io_max.value, keys[i].key);
		double allowed = key ? strtod(key + strlen(keys[i].key), NULL) : 0;

		if (allowed > 0 && rate_within(finding, keys[i].metric, io_max.cgroup,
					       keys[i].op) >= AT_LIMIT_SHARE * allowed)
			return true;
	}
	return false;
}

static struct setting io_max_of(struct finding *finding, struct who who, bool only_used_up)
{
	struct setting setting;

	for (size_t at = 0; setting_next(finding, "io.max", &at, &setting);)
		if (cgroup_is_within(who.cgroup, setting.cgroup) &&
		    setting_is_of_its_devices(finding, setting) &&
		    (!only_used_up || is_used_up(finding, setting)))
			return setting;
	return (struct setting){ 0 };
}

bool is_at_io_limit(struct finding *finding, struct who who)
{
	return io_max_of(finding, who, true).file;
}

/* The controller that shares a disk out. It is the disk's, or protects another cgroup. */
static struct setting sharing_rule(struct finding *finding, struct who who, const char *name)
{
	struct setting setting, own = { 0 };

	for (size_t at = 0; setting_next(finding, name, &at, &setting);) {
		if (!setting_is_of_its_devices(finding, setting))
			continue;
		if (!cgroup_is_within(who.cgroup, setting.cgroup))
			return setting;
		own = setting;
	}
	if (own.file)
		note_setting(finding, own);
	return (struct setting){ 0 };
}

/* Write-back throttling is on by default, and sets in whenever its disk is slow. */
static bool answers_a_slow_disk(struct finding *finding, struct who who)
{
	struct verdict *verdict = &finding->verdict, before = *verdict;

	if (!chain_follow(finding, &disk_cause, who) ||
	    !(verdict->slow_device || verdict->neighbours.count || verdict->unowned.count)) {
		*verdict = before;
		return false;
	}
	note_setting(finding, verdict->limit);
	verdict->limit = (struct setting){ 0 };
	return true;
}

static bool judge(struct finding *finding, struct who who)
{
	struct setting *limit = &finding->verdict.limit;
	enum fs_op op = finding->activity.op;
	struct setting weight;

	*limit = io_max_of(finding, who, true);
	if (limit->file)
		return true;
	*limit = sharing_rule(finding, who, "io.cost.qos");
	for (size_t at = 0; limit->file && setting_next(finding, "io.weight", &at, &weight);)
		if (cgroup_is_within(who.cgroup, weight.cgroup))
			note_setting(finding, weight);
	if (!limit->file)
		*limit = sharing_rule(finding, who, "io.latency");
	if (!limit->file && op != OP_READ && op != OP_FAULT) {
		*limit = sharing_rule(finding, who, "wbt_lat_usec");
		if (limit->file && answers_a_slow_disk(finding, who))
			return true;
	}
	/* These bite only as far as the disk is in demand. */
	if (limit->file) {
		judge_device(finding, &finding->disk);
		finding->verdict.slow_device = NULL;
		return true;
	}
	*limit = io_max_of(finding, who, false);
	return true;
}

static void advise(struct prose *prose, const struct finding *finding)
{
	const struct verdict *verdict = &finding->verdict;

	if (!verdict->limit.file) {
		say(prose,
		    "look at io.max and io.latency of the waiter's cgroup and those above it, "
		    "at io.cost.qos, and at the disk's queue/wbt_lat_usec");
		return;
	}
	if (verdict->neighbours.count && advise_on_load(prose, finding))
		say(prose, ", or ");
	say(prose, "loosen the limit: ");
	say_setting(prose, verdict->limit);
}

static void find_gaps(const struct finding *finding)
{
	if (!finding->verdict.limit.file)
		gap_in_finding(finding, "which limit held the I/O back",
			       "none that applies was recorded at the time");
}

const struct cause_rule throttle_cause = {
	.name = "throttle",
	.phrase = "held back by a limit on I/O",
	.reach = REACH_LIMIT,
	.judge = judge,
	.advise = advise,
	.find_gaps = find_gaps,
};
