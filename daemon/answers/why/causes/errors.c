/* SPDX-License-Identifier: MIT */
/* Calls or requests that fail for a reason that is the storage's. */
#include <string.h>

#include "daemon/answers/why/causes/cause.h"

static bool judge(struct finding *finding, struct who who)
{
	if (!source_is_by_disk(finding->activity.source))
		finding->errors = evidence(
			finding, (struct question){ .metric = finding_source(finding)->metric,
						    of_its_activity,
						    DURING,
						    { "error", "op", "cgroup", "app" } });
	finding->share = 1;
	return true;
}

static const char *failing_disk(const struct finding *finding)
{
	const struct breakdown *errors = finding->disk_errors;

	return errors->count && errors->rows[0].now.sum ? errors->rows[0].labels[0] : NULL;
}

static void explain(struct prose *prose, const struct finding *finding)
{
	const struct breakdown *errors = finding->errors;

	for (size_t i = 0; i < errors->count && i < MAX_NAMED && errors->rows[i].now.sum; i++) {
		const struct breakdown_row *row = &errors->rows[i];

		say(prose, "Failed: ");
		say_count(prose, row->now.sum, finding_source(finding)->noun);
		say(prose, " with %s", row->labels[0]);
		if (*row->labels[2] || *row->labels[3]) {
			say(prose, ", by ");
			say_who(prose, (struct who){ row->labels[2], row->labels[3] });
		}
		end_sentence(prose);
	}
}

static void advise(struct prose *prose, const struct finding *finding)
{
	const char *error = finding->errors->count ? finding->errors->rows[0].labels[0] : "";
	const char *mount = mount_text(finding->report, finding->activity.fsid);

	if (!strcmp(error, "ENOSPC"))
		say(prose, "free space or inodes: `df %s` and `df -i %s`", mount, mount);
	else if (!strcmp(error, "EDQUOT"))
		say(prose, "raise the quota, or free space within it: `repquota %s`", mount);
	else if (failing_disk(finding))
		say(prose, "look at %s, whose requests fail: the kernel's log, and its health",
		    failing_disk(finding));
	else if (!strcmp(error, "EROFS"))
		say(prose, "read in the kernel's log why %s went read-only", mount);
	else
		say(prose, "read the kernel's log, and that of any server behind %s", mount);
}

const struct cause_rule errors_cause = {
	.name = "errors",
	.phrase = "failing",
	.reach = REACH_FILESYSTEM,
	.judge = judge,
	.explain = explain,
	.advise = advise,
};
