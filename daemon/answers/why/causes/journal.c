/* SPDX-License-Identifier: MIT */
/* A wait for the journal, which is most often only the disk's messenger. */
#include <string.h>

#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/causes/loads.h"

static bool judge(struct finding *finding, struct who who)
{
	return chain_follow(finding, &disk_cause, who) ||
	       blame_file_loads(finding, LOAD_ON_JOURNAL);
}

/* The phase or kind of wait that took the most time. */
static void explain(struct prose *prose, const struct finding *finding)
{
	for (size_t i = 0; i < finding->journal->count; i++) {
		const struct breakdown_row *row = &finding->journal->rows[i];

		/* Nobody waits while a transaction is open, and a commit includes its logging. */
		if (!row->now.sum || !strcmp(row->labels[0], "running") ||
		    !strcmp(row->labels[0], "logging"))
			continue;
		say(prose, "Journal: %s, ", row->labels[0]);
		say_count(prose, row->now.count, "time");
		say(prose, ", ");
		say_latency(prose, row);
		end_sentence(prose);
		return;
	}
}

static void advise(struct prose *prose, const struct finding *finding)
{
	const struct filesystem *fs = finding_filesystem(finding);

	if (advise_on_load(prose, finding))
		return;
	say(prose, "look at the journal's size, and at what each commit has to write");
	if (fs && (fs->type == FS_EXT4 || fs->type == FS_XFS))
		say(prose, ": `iolens %s %s`", fs_type_names[fs->type], fs->mount);
}

static void find_gaps(const struct finding *finding)
{
	gap_in_evidence(finding, &ext4_commit_metric, "the journal's own figures");
	gap_in_evidence(finding, &xfs_log_wait_metric, "the journal's own figures");
}

const struct cause_rule journal_cause = {
	.name = "journal",
	.phrase = "waiting for the journal",
	.reach = REACH_DISK,
	.judge = judge,
	.explain = explain,
	.advise = advise,
	.find_gaps = find_gaps,
};
