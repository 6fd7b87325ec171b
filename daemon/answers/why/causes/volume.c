/* SPDX-License-Identifier: MIT */
/* Time spent in device-mapper or md, set against that of the disks beneath. */
#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/causes/settings.h"

#define ADDS_FACTOR 2
/* One bio can be several requests in turn: a flush, a write and another flush. */
#define ADDS_TO_A_SLOW_DISK_FACTOR 4

static const char *first_volume(const struct finding *finding)
{
	BUFFER_FOR_EACH (const struct disk_use, use, &finding->disks)
		for (size_t i = 0; i < use->via_count; i++)
			if (is_volume_name(use->via[i]))
				return use->via[i];
	return NULL;
}

/* I/O that a volume holds is in no figure until it ends. */
static bool holds_requests(const struct finding *finding)
{
	return finding->episode.symptom == SYMPTOM_STUCK && first_volume(finding) &&
	       finding->disk_ages->measured && !device_has_slowed(finding, &finding->disk);
}

bool volume_adds_time(const struct finding *finding)
{
	double factor = device_has_slowed(finding, &finding->disk) ? ADDS_TO_A_SLOW_DISK_FACTOR
								   : ADDS_FACTOR;

	if (finding->hung_disk)
		return false;
	return holds_requests(finding) ||
	       (finding->disk_times->measured && device_has_slowed(finding, &finding->volume) &&
		finding->volume.mean_ns >= factor * finding->disk.mean_ns);
}

static bool judge(struct finding *finding, struct who who)
{
	struct verdict *verdict = &finding->verdict;

	if (note_settings_named(finding, "suspended")) {
		verdict->is_suspended = true;
		verdict->slow_device = first_volume(finding);
		return true;
	}
	/* Above the volume, a limit holds requests back unseen too. */
	if (holds_requests(finding) && is_at_io_limit(finding, who))
		return chain_follow(finding, &throttle_cause, who);
	judge_device(finding, &finding->volume);
	note_settings_named(finding, "sync_action");
	return true;
}

static void explain(struct prose *prose, const struct finding *finding)
{
	const struct device *volume = &finding->volume;

	if (holds_requests(finding)) {
		say(prose, "Volume: the disks hold no request, so the I/O has not come through %s",
		    first_volume(finding));
		end_sentence(prose);
		return;
	}
	say(prose, "Volume %s: a %s takes %s there", volume->name, volume->op,
	    format_duration(volume->mean_ns).text);
	if (finding->disk.name)
		say(prose, ", and a %s only %s at %s beneath", finding->disk.op,
		    format_duration(finding->disk.mean_ns).text, finding->disk.name);
	end_sentence(prose);
	if (finding->verdict.slow_device) {
		say_slow_device(prose, finding, volume);
		end_sentence(prose);
	}
}

static void advise(struct prose *prose, const struct finding *finding)
{
	const char *name = finding->volume.name ? finding->volume.name : first_volume(finding);

	if (finding->verdict.is_suspended) {
		say(prose, "find out what suspended the volume, and resume it: ");
		say_setting(prose, finding->verdict.settings[0]);
	} else if (!advise_on_load(prose, finding)) {
		say(prose, "look at what %s does with the I/O: %s", name,
		    *name == 'm' ? "/proc/mdstat" : "`dmsetup table` and `dmsetup status`");
	}
}

static void find_gaps(const struct finding *finding)
{
	gap_in_evidence(finding, &volume_latency_metric, "the volumes");
}

const struct cause_rule volume_cause = {
	.name = "volume",
	.phrase = "waiting for a volume",
	.reach = REACH_DISK,
	.judge = judge,
	.explain = explain,
	.advise = advise,
	.find_gaps = find_gaps,
};
