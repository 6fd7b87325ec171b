/* SPDX-License-Identifier: MIT */
/* Calls that compute for long. Reclaim runs on the caller's CPU too. */
#include "daemon/answers/why/causes/cause.h"

static bool judge(struct finding *finding, struct who who)
{
	return note_thrashing(finding, who) && chain_follow(finding, &memory_cause, who);
}

static void advise(struct prose *prose, const struct finding *finding)
{
	say(prose, "profile the calls with `perf`: encryption, compression, reclaim and a huge "
		   "directory all cost CPU time, and so does a hypervisor's steal");
}

const struct cause_rule cpu_cause = {
	.name = "cpu",
	.phrase = "running on a CPU",
	.reach = REACH_FILESYSTEM,
	.judge = judge,
	.advise = advise,
};
