/* SPDX-License-Identifier: MIT */
/* A wait for a program: a FUSE server, or a fanotify listener that must allow the call. */
#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/causes/loads.h"

static bool is_on_fuse(const struct finding *finding)
{
	const struct filesystem *fs = finding_filesystem(finding);

	return fs && fs->type == FS_FUSE;
}

static bool judge(struct finding *finding, struct who who)
{
	if (is_on_fuse(finding))
		blame_file_loads(finding, LOAD_ON_STORAGE);
	return true;
}

static void advise(struct prose *prose, const struct finding *finding)
{
	const struct filesystem *fs = finding_filesystem(finding);

	if (advise_on_load(prose, finding))
		return;
	if (is_on_fuse(finding))
		say(prose, "look at the program that serves %s (%s), and at what it waits for",
		    fs->mount, fs->fstype);
	else
		say(prose,
		    "look at %sthe fanotify listeners, such as a virus scanner: "
		    "`grep -l ^fanotify /proc/*/fdinfo/*` finds them",
		    fs ? "" : "the FUSE servers and ");
}

const struct cause_rule fuse_cause = {
	.name = "fuse",
	.phrase = "waiting for a FUSE server or a fanotify listener",
	.reach = REACH_FILESYSTEM,
	.judge = judge,
	.advise = advise,
};
