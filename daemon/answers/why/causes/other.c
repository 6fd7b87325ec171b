/* SPDX-License-Identifier: MIT */
/* A wait that has no name. Without a resource there is no evidence, and nobody is blamed. */
#include "daemon/answers/why/causes/cause.h"

static bool judge(struct finding *finding, struct who who)
{
	return false;
}

static void advise(struct prose *prose, const struct finding *finding)
{
	if (finding->share_base == SHARE_INFERRED)
		say(prose,
		    "look for what holds the requests above the disks, such as a file's lock "
		    "or a freeze: `iolens waits` and `iolens stuck`");
	else
		say(prose, "while it lasts, read /proc/PID/stack of a task in `iolens slow` or "
			   "`iolens stuck`");
}

static void find_gaps(const struct finding *finding)
{
	if (finding->share_base == SHARE_INFERRED)
		gap_in_finding(finding, "what asynchronous requests wait for",
			       "no task sleeps for them");
}

const struct cause_rule other_cause = {
	.name = "other",
	.phrase = "waiting for something else",
	.reach = REACH_FILESYSTEM,
	.judge = judge,
	.advise = advise,
	.find_gaps = find_gaps,
};
