/* SPDX-License-Identifier: MIT */
/* A wait for an NFS, SMB or Ceph server, which cannot be seen from here. */
#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/causes/loads.h"

static bool judge(struct finding *finding, struct who who)
{
	blame_file_loads(finding, LOAD_ON_STORAGE);
	return true;
}

static void advise(struct prose *prose, const struct finding *finding)
{
	const struct filesystem *fs = finding_filesystem(finding);

	if (advise_on_load(prose, finding))
		return;
	say(prose, "look at the server%s%s and at the network; they cannot be told apart from here",
	    fs ? " of " : "", fs ? fs->device : "");
}

const struct cause_rule network_cause = {
	.name = "network",
	.phrase = "waiting for the server",
	.reach = REACH_FILESYSTEM,
	.judge = judge,
	.advise = advise,
};
