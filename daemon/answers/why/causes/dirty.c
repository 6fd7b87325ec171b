/* SPDX-License-Identifier: MIT */
/* A writer that is paced because too many pages wait to be written. */
#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/causes/loads.h"
#include "daemon/answers/why/causes/settings.h"

/* A writer's own write-back follows from the limit, and does not show that it writes more. */
static bool follow_to_disk(struct finding *finding, struct who who)
{
	struct verdict before = finding->verdict;

	if (!chain_follow(finding, &disk_cause, who))
		return false;
	if (!finding->verdict.own_load.who.app || finding->verdict.only_busy)
		return true;
	finding->verdict = before;
	return false;
}

static bool judge(struct finding *finding, struct who who)
{
	if (!(is_at_io_limit(finding, who) && chain_follow(finding, &throttle_cause, who)) &&
	    !follow_to_disk(finding, who))
		blame_file_loads(finding, LOAD_OF_DIRTY_PAGES);
	note_settings_named(finding, "dirty_bytes");
	note_settings_named(finding, "dirty_ratio");
	return true;
}

static void advise(struct prose *prose, const struct finding *finding)
{
	if (finding->verdict.neighbours.count) {
		advise_on_load(prose, finding);
		return;
	}
	say(prose, "write less, or allow more dirty pages");
	for (size_t i = 0; i < finding->verdict.setting_count; i++) {
		say(prose, i ? ", " : ": ");
		say_setting(prose, finding->verdict.settings[i]);
	}
}

const struct cause_rule dirty_cause = {
	.name = "dirty",
	.phrase = "throttled for having too many dirty pages",
	.reach = REACH_DISK,
	.judge = judge,
	.advise = advise,
};
