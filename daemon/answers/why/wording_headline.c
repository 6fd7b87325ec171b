/* SPDX-License-Identifier: MIT */
/* A finding in one sentence: what, for how long, waiting for what, and because of whom. */
#include <string.h>

#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/causes/settings.h"
#include "proto/label.h"

#define LONG_STEP_NS SECONDS(2)
#define PRESENT_NS SECONDS(3)

static const char *state_of(const struct finding *finding)
{
	if (finding->episode.symptom == SYMPTOM_ERRORS)
		return "failing";
	/* One that somebody keeps busy does complete requests, however late. */
	if (finding->activity.source == SOURCE_HUNG_DISK)
		return finding->hung_disk && finding->verdict.slow_device ? "hung" : "slow";
	return finding->episode.symptom == SYMPTOM_STUCK ? "stuck" : "slow";
}

/* Older history has long steps, and a trouble is taken to fill those that it touches. */
static void say_length(struct prose *prose, const struct finding *finding)
{
	const struct episode *episode = &finding->episode;
	int64_t end_ns = episode->ongoing ? finding->report->window.end_ns : episode->until_ns;
	struct unit_text length = length_text(end_ns - episode->since_ns);
	bool is_steady = !episode->has_better_past && episode->symptom < SYMPTOM_STUCK &&
			 (episode->ongoing || finding_may_be_older(finding));

	if (is_steady)
		say(prose, "for as long as measured (%s)", length.text);
	else if (finding_may_be_older(finding))
		say(prose, "for at least %s", length.text);
	else
		say(prose, "for %s%s", episode->since_step_ns > LONG_STEP_NS ? "up to " : "",
		    length.text);
}

static void say_when(struct prose *prose, const struct finding *finding)
{
	const struct episode *episode = &finding->episode;
	int64_t now_ns = (int64_t)finding->report->view.now.mono_ns;
	bool is_now = now_ns - finding->report->window.end_ns < PRESENT_NS;
	bool end_is_vague = episode->until_step_ns > LONG_STEP_NS;

	say(prose, " %s %s ", episode->ongoing && is_now ? "has been" : "was", state_of(finding));
	say_length(prose, finding);
	if (!episode->ongoing)
		say(prose, ", until %s ago", length_text(now_ns - episode->until_ns).text);
	else if (end_is_vague)
		say(prose, ", and still was in the window's last %s",
		    length_text(episode->until_step_ns).text);
	else if (!is_now)
		say(prose, ", and still was at the window's end");
	if (!episode->ongoing && end_is_vague)
		say(prose, " or up to %s before", length_text(episode->until_step_ns).text);
}

static void say_failures(struct prose *prose, const struct finding *finding)
{
	const struct breakdown *errors = finding->errors;
	uint64_t count = 0;

	if (!errors->count) {
		say_count(prose,
			  breakdown_figures(finding->disk_errors, finding->activity.disk,
					    finding->activity.act)
				  .sum,
			  "request");
		say(prose, " ended in an error");
		return;
	}
	for (size_t i = 0; i < errors->count; i++)
		if (!strcmp(errors->rows[i].labels[0], errors->rows[0].labels[0]))
			count += errors->rows[i].now.sum;
	say_count(prose, count, finding_source(finding)->noun);
	say(prose, " ended in %s", errors->rows[0].labels[0]);
}

static void say_limit(struct prose *prose, const struct finding *finding)
{
	struct setting limit = finding->verdict.limit;

	if (finding_root(finding) == &quota_cause)
		say(prose, ", held back by the CPU quota of ");
	else if (*limit.cgroup)
		say(prose, ", because of the %s of ", setting_name(limit));
	else
		say(prose, ", because of %s", setting_name(limit));
	say_cgroup(prose, limit.cgroup);
}

static void say_resource(struct prose *prose, const struct finding *finding)
{
	const struct cause_rule *root = finding_root(finding);

	if (root == &volume_cause && finding->volume.name)
		say(prose, "the volume %s", finding->volume.name);
	else if ((root == &disk_cause || root == &throttle_cause) && finding->disk.name)
		say(prose, "the disk %s", finding->disk.name);
	else
		say(prose, root == &runq_cause ? "the CPUs" : "the storage");
}

static void say_reason(struct prose *prose, const struct finding *finding)
{
	const struct verdict *verdict = &finding->verdict;
	const char *because = verdict->limit.file ? ", while" : ", because";
	const struct load *culprit = verdict->neighbours.loads;

	if (verdict->limit.file)
		say_limit(prose, finding);
	if (verdict->neighbours.count || verdict->unowned.count) {
		if (!verdict->neighbours.count ||
		    (verdict->unowned.count && verdict->unowned.loads[0].share > culprit->share))
			culprit = verdict->unowned.loads;
		say(prose, "%s ", because);
		if (culprit->who.app)
			say_who(prose, culprit->who);
		else
			say(prose, "the %s", origin_phrase(culprit->origin));
		say(prose, " keeps ");
		say_resource(prose, finding);
		say(prose, " busy");
	} else if (verdict->own_load.who.app) {
		say(prose, "%s %s's own load has grown", because,
		    short_name(verdict->own_load.who));
	} else if (verdict->slow_device && !verdict->limit.file) {
		say(prose, ", because the %s %s is %s", finding_root(finding)->name,
		    verdict->slow_device,
		    verdict->is_suspended                                 ? "suspended"
		    : same_text(verdict->slow_device, finding->hung_disk) ? "hung"
									  : "slow");
	} else if (finding_root(finding) == &volume_cause && !verdict->limit.file) {
		say(prose, ", in the volume above it");
	}
}

static void say_request_time(struct prose *prose, struct figures requests)
{
	say(prose, "a request takes %s", duration_text(requests.mean).text);
	/* The mean of a disk that is slow only at times would read as healthy. */
	if (requests.max > 8 * requests.mean)
		say(prose, " on average and up to %s", duration_text(requests.max).text);
}

static void say_wait(struct prose *prose, const struct finding *finding)
{
	const struct verdict *verdict = &finding->verdict;

	if (finding->activity.source == SOURCE_HUNG_DISK)
		say(prose, "a request was not completed in %s",
		    duration_text(finding->hung_ns).text);
	else if (finding->activity.source == SOURCE_DISK)
		say_request_time(prose, finding_calls(finding).now);
	else if (finding->share_base == SHARE_INFERRED)
		say(prose, "its requests are %s", verdict->chain[0]->phrase);
	else
		say(prose, "%s of %s was spent %s", percent_text(finding->share).text,
		    share_base_phrase(finding->share_base), verdict->chain[0]->phrase);
	if (verdict->holders.count) {
		say(prose, " held by ");
		say_who(prose, verdict->holders.loads[0].who);
	}
	if (verdict->chain[0] == &lock_cause && verdict->links > 1)
		say(prose, ", %s %s",
		    verdict->holders.count ? "which is itself" : "whose holder is",
		    verdict->chain[1]->phrase);
}

void say_headline(struct prose *prose, const struct finding *finding)
{
	say_activity(prose, finding->report, &finding->activity);
	say_when(prose, finding);
	say(prose, ": ");
	if (finding->episode.symptom == SYMPTOM_ERRORS) {
		say_failures(prose, finding);
	} else {
		say_wait(prose, finding);
		if (finding->activity.source != SOURCE_HUNG_DISK || !finding->verdict.slow_device)
			say_reason(prose, finding);
	}
	end_sentence(prose);
}
