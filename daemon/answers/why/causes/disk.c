/* SPDX-License-Identifier: MIT */
/* A wait for a disk: someone's load fills it, or it is slow by itself. */
#include <math.h>
#include <string.h>

#include "daemon/answers/why/causes/cause.h"
#include "daemon/answers/why/causes/loads.h"
#include "daemon/answers/why/causes/settings.h"
#include "proto/label.h"
#include "proto/memory.h"

#define SLOWED_FACTOR 2
#define FELT_FACTOR 1.25
#define BUSY_DEPTH 0.5
#define CROWDED_DEPTH 3
#define SLOWER_SERVICE_FACTOR 4
#define MORE_LOAD_FACTOR 1.5
#define SLOW_SERVICE_NS 20e6
#define FAST_REQUESTS_A_SECOND 2000
#define LEAST_SHARE_OF_A_STUCK_CALL 0.1

/* However its few requests fared, it cannot have held a call for far longer than all of them. */
static bool is_too_idle_to_blame(const struct finding *finding, const struct device *device)
{
	const struct stuck_group *stuck = &finding->stuck;

	return finding->episode.symptom == SYMPTOM_STUCK && stuck->count &&
	       device->depth * finding_seconds(finding) * SECOND <
		       LEAST_SHARE_OF_A_STUCK_CALL * (double)stuck->time_ns / (double)stuck->count;
}

bool device_has_slowed(const struct finding *finding, const struct device *device)
{
	bool is_compared = device->mean_before_ns > 0;

	if (!device->name || device->mean_ns < LEAST_MEAN_NS ||
	    is_too_idle_to_blame(finding, device))
		return false;
	if (is_compared && device->mean_ns >= SLOWED_FACTOR * device->mean_before_ns)
		return true;
	return !(is_compared && finding->episode.has_better_past) &&
	       device->mean_ns >= device->line_ns;
}

/* The time that it takes for each piece of work, were it to do one at a time. */
static double service_ns(const struct finding *finding, const struct device *device)
{
	return fmin(device->depth, 1) * finding_seconds(finding) * SECOND /
	       (device->count + device->bytes / BYTES_OF_A_REQUEST);
}

static bool gets_much_done(const struct finding *finding)
{
	double seconds = finding_seconds(finding);

	return finding->disk.bytes >= MODEST_BYTES_PER_NS * SECOND * seconds ||
	       finding->disk.count >= FAST_REQUESTS_A_SECOND * seconds;
}

/* These wait for much that was written before, none of which need be slow. */
static bool waits_for_a_backlog(const struct finding *finding)
{
	enum fs_op op = finding->activity.op;

	return finding->cause == CAUSE_JOURNAL || finding->cause == CAUSE_DIRTY ||
	       finding->cause == CAUSE_THROTTLE || op == OP_FSYNC || op == OP_SYNC ||
	       finding->episode.io == IO_BUFFERED || finding->episode.io == IO_SYNC;
}

/* One that was doing well and now asks for more has lost something. A bulk job has not. */
static bool is_only_busy(const struct finding *finding, const struct loads *loads, bool has_grown)
{
	bool is_new = !finding->episode.has_better_past ||
		      (has_grown && !finding->waiters[0].calls_before.count);

	return (is_new || (has_grown && waits_for_a_backlog(finding))) &&
	       finding->episode.symptom != SYMPTOM_STUCK && gets_much_done(finding) &&
	       !finding->verdict.holders.count && loads_are_the_waiters_own(finding, loads);
}

static bool discards_are_many(const struct finding *finding, const struct device *device)
{
	return 2 * (double)breakdown_figures(finding->disk_times, finding->disk.name, "discard")
			       .count >=
	       device->count;
}

static bool blame_load(struct finding *finding, const struct device *device)
{
	struct verdict *verdict = &finding->verdict;
	struct loads loads = loads_of_disk(finding, device == &finding->disk ? device->name : NULL);
	bool explains = false;

	loads.is_crowded = device->depth >= CROWDED_DEPTH;
	loads.was_faster = device_has_slowed(finding, device) && device->mean_before_ns > 0;
	/* A discard can cost as much as many reads, so fewer requests are no sign of less load. */
	loads.may_have_slowed =
		device->mean_before_ns > 0 && device->depth < CROWDED_DEPTH + 1 &&
		service_ns(finding, device) >= SLOWER_SERVICE_FACTOR * device->mean_before_ns &&
		!(finding->disk.name && discards_are_many(finding, device));
	if (device->depth >= BUSY_DEPTH &&
	    (device->mean_ns >= FELT_FACTOR * device->mean_before_ns ||
	     waits_for_a_backlog(finding)))
		explains = loads_blame(finding, &loads);
	verdict->only_busy = is_only_busy(finding, &loads, explains);
	buffer_release(&loads.all);
	return explains || verdict->only_busy;
}

/* A deep queue makes any device look slow. */
static bool is_slow_by_itself(const struct finding *finding, const struct device *device)
{
	const struct verdict *verdict = &finding->verdict;

	if (!device_has_slowed(finding, device))
		return false;
	if (device->mean_before_ns > 0 && verdict->rate < MORE_LOAD_FACTOR * verdict->rate_before)
		return true;
	return device->mean_ns >= device->line_ns &&
	       (device->depth < CROWDED_DEPTH || service_ns(finding, device) >= SLOW_SERVICE_NS);
}

static void note_what_drives_the_load(struct finding *finding)
{
	const struct verdict *verdict = &finding->verdict;

	for (size_t i = 0; i < verdict->neighbours.count; i++)
		note_thrashing(finding, verdict->neighbours.loads[i].who);
	for (size_t i = 0; i < verdict->unowned.count; i++) {
		if (!strcmp(verdict->unowned.loads[i].origin, "swap"))
			note_settings_named(finding, "swappiness");
		if (!strcmp(verdict->unowned.loads[i].origin, "raid") &&
		    note_settings_named(finding, "sync_action")) {
			note_settings_named(finding, "sync_speed_min");
			note_settings_named(finding, "sync_speed_max");
		}
	}
}

bool judge_device(struct finding *finding, const struct device *device)
{
	struct verdict *verdict = &finding->verdict;

	if (device->name && blame_load(finding, device)) {
		note_what_drives_the_load(finding);
		return verdict->only_busy || verdict->neighbours.count || verdict->unowned.count ||
		       verdict->own_load.who.app || !verdict->holders.count;
	}
	if (device == &finding->disk && finding->hung_disk)
		verdict->slow_device = finding->hung_disk;
	else if (is_slow_by_itself(finding, device))
		verdict->slow_device = device->name;
	return verdict->slow_device;
}

static bool disks_are_traced(const struct finding *finding)
{
	BUFFER_FOR_EACH (const struct disk_use, use, &finding->disks)
		if (!use->disk.untraced)
			return true;
	return false;
}

static bool judge(struct finding *finding, struct who who)
{
	bool is_first = finding->verdict.links == 1;

	if (!disks_are_traced(finding))
		return is_first && blame_file_loads(finding, LOAD_ON_STORAGE);
	if (volume_adds_time(finding))
		return chain_follow(finding, &volume_cause, who);
	if (is_first && finding->activity.source != SOURCE_DISK && note_thrashing(finding, who))
		return chain_follow(finding, &memory_cause, who);
	if (judge_device(finding, &finding->disk))
		return true;
	/* A task may wait for a page whose read was another's, and is held back. */
	return is_first && is_at_io_limit(finding, who) &&
	       chain_follow(finding, &throttle_cause, who);
}

static bool is_hung(const struct finding *finding)
{
	return finding->hung_disk && same_text(finding->verdict.slow_device, finding->hung_disk);
}

static void explain(struct prose *prose, const struct finding *finding)
{
	const struct verdict *verdict = &finding->verdict;
	const struct device *disk = &finding->disk;

	if (finding_root(finding) != &disk_cause || evidence_went_wrong(finding))
		return;
	if (is_hung(finding)) {
		say(prose, "Hung: %s held a request for %s without completing it",
		    finding->hung_disk, duration_text(finding->hung_ns).text);
	} else if (verdict->slow_device) {
		say_slow_device(prose, finding, disk);
	} else if (!disk->name || verdict->neighbours.count || verdict->unowned.count ||
		   verdict->own_load.who.app) {
		return;
	} else if (verdict->load_is_new) {
		say(prose, "Load: that on %s has grown, and no one owner stands out", disk->name);
	} else if (device_has_slowed(finding, disk) && disk->depth < CROWDED_DEPTH) {
		say(prose, "Load: %s is slower than it was, and has more to do", disk->name);
	} else if (device_has_slowed(finding, disk)) {
		say(prose,
		    "Load: %s held %.0f requests at a time, so its times do not tell whether it is "
		    "slow or only full",
		    disk->name, disk->depth);
	} else if (source_is_by_disk(finding->activity.source)) {
		return;
	} else {
		say(prose,
		    "Unexplained: a %s on %s takes only %s, so the calls need many, or wait above "
		    "it",
		    disk->op, disk->name, format_duration(disk->mean_ns).text);
	}
	end_sentence(prose);
}

bool advise_on_load(struct prose *prose, const struct finding *finding)
{
	const struct verdict *verdict = &finding->verdict;
	const struct load *neighbour = verdict->neighbours.loads;

	if (verdict->neighbours.count && same_text(verdict->thrashing, neighbour->who.cgroup)) {
		say(prose, "give %s more memory, or less to read: ", verdict->thrashing);
		say_setting(prose, verdict->settings[0]);
	} else if (verdict->neighbours.count) {
		say(prose, "move or pace ");
		say_who(prose, neighbour->who);
		if (finding->disks.length && *neighbour->who.cgroup == '/' &&
		    neighbour->who.cgroup[1])
			say(prose, ", for example in /sys/fs/cgroup%s/io.max",
			    neighbour->who.cgroup);
	} else if (verdict->unowned.count) {
		say(prose, "see to the %s", origin_phrase(verdict->unowned.loads[0].origin));
		for (size_t i = 0; i < verdict->setting_count; i++) {
			say(prose, i ? ", " : ": ");
			say_setting(prose, verdict->settings[i]);
		}
	} else if (verdict->own_load.who.app) {
		say(prose, "find out why %s does more than it did",
		    short_name(verdict->own_load.who));
	} else {
		return false;
	}
	return true;
}

static void advise(struct prose *prose, const struct finding *finding)
{
	const char *disk = finding->verdict.slow_device;

	if (advise_on_load(prose, finding))
		return;
	if (disk)
		say(prose,
		    "look at %s itself and the path to it: the kernel's log, its health, and any "
		    "limit that its provider sets",
		    disk);
	else if (finding->disk.name)
		say(prose,
		    "see who uses the disk with `iolens block disk=%s --by cgroup,app,origin`",
		    finding->disk.name);
	else
		say(prose,
		    "look at the storage beneath with its own tools; `iolens mounts` lists it");
}

static void find_gaps(const struct finding *finding)
{
	if (finding->disk.name &&
	    !finding_recording(finding)->status.collectors[COLLECTOR_BLOCK].attribution)
		gap_in_finding(finding, "whose requests the disks served",
			       "attribution is off for block");
	else if (finding->disk.name && finding->verdict.rate > 0 &&
		 finding->verdict.rate_before < 0)
		gap_in_finding(finding, "whether the disk's load has grown",
			       "nothing was measured just before");
}

const struct cause_rule disk_cause = {
	.name = "disk",
	.phrase = "waiting for the disk",
	.reach = REACH_DISK,
	.judge = judge,
	.explain = explain,
	.advise = advise,
	.find_gaps = find_gaps,
};
