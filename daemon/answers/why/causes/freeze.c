/* SPDX-License-Identifier: MIT */
/* A frozen filesystem holds up its writers however little anyone does, so nobody is blamed. */
#include "daemon/answers/why/causes/cause.h"

static bool judge(struct finding *finding, struct who who)
{
	return true;
}

static void advise(struct prose *prose, const struct finding *finding)
{
	const struct filesystem *fs = finding_filesystem(finding);

	say(prose, "find the snapshot or backup that froze it; the kernel does not record who did");
	if (fs && finding->episode.ongoing)
		say(prose, ". `fsfreeze --unfreeze %s` thaws it", fs->mount);
}

const struct cause_rule freeze_cause = {
	.name = "freeze",
	.phrase = "waiting for a frozen filesystem",
	.reach = REACH_FILESYSTEM,
	.judge = judge,
	.advise = advise,
};
