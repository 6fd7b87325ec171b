/* SPDX-License-Identifier: MIT */
/* The words and small phrases that sentences are put together from. */
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/why/wording.h"
#include "proto/memory.h"

void say(struct prose *prose, const char *format, ...)
{
	char *before = prose->open, *words;
	va_list args;

	va_start(args, format);
	words = xvasprintf(format, args);
	va_end(args);
	prose->open = xasprintf("%s%s", before ? before : "", words);
	free(before);
	free(words);
}

void say_cgroup(struct prose *prose, const char *cgroup)
{
	const struct pod *pod = pod_of_cgroup(&prose->recording->pods, cgroup);

	if (pod)
		say(prose, "pod %s/%s", pod->namespace, pod->name);
	else
		say(prose, "%s", cgroup);
}

void say_who(struct prose *prose, struct who who)
{
	if (!who_is_known(who) || !*who.cgroup) {
		say(prose, "%s", who.app);
		return;
	}
	if (strcmp(who.app, LABEL_UNKNOWN) != 0)
		say(prose, "%s in ", who.app);
	say_cgroup(prose, who.cgroup);
}

void say_filesystem(struct prose *prose, const struct report *report, uint32_t fsid)
{
	const char *volume = filesystem_volume(report_filesystem(report, fsid));

	if (volume)
		say(prose, "persistent volume %s", volume);
	else
		say(prose, "%s", mount_text(report, fsid));
}

void say_activity(struct prose *prose, const struct report *report, const struct activity *activity)
{
	if (activity->source == SOURCE_HUNG_DISK)
		say(prose, "The disk %s", activity->disk);
	else if (*activity->disk)
		say(prose, "%s on the disk %s", activity->act, activity->disk);
	else if (!activity->fsid && !*activity->act)
		say(prose, "Something (perhaps not a filesystem)");
	else if (!activity->fsid)
		say(prose, "%s (on no known filesystem)",
		    strcmp(activity->act, "resume") ? activity->act : "The return to user space");
	else if (*activity->act)
		say(prose, "%s%s on ", source_is_async(activity->source) ? "asynchronous " : "",
		    activity->act);
	if (!activity->fsid)
		return;
	say(prose, "%s", *activity->disk ? " (beneath " : "");
	say_filesystem(prose, report, activity->fsid);
	say(prose, "%s", *activity->disk ? ")" : "");
}

struct unit_text duration_text(uint64_t ns)
{
	return format_duration((double)ns);
}

void say_latency(struct prose *prose, const struct breakdown_row *row)
{
	say(prose, "mean %s, p99 %s", duration_text(row->now.mean).text,
	    duration_text(row->now.p99).text);
	if (row->before.count)
		say(prose, " (before: %s, %s)", duration_text(row->before.mean).text,
		    duration_text(row->before.p99).text);
}

void say_setting(struct prose *prose, struct setting setting)
{
	if (setting.value)
		say(prose, "%s was \"%s\"", setting.file, setting.value);
	else
		say(prose, "%s of %s, whose value was not recorded", setting.file, setting.cgroup);
}

void say_slow_device(struct prose *prose, const struct finding *finding,
		     const struct device *device)
{
	const struct verdict *verdict = &finding->verdict;

	say(prose, "Slow device: a %s on %s takes %s at %.0f requests a second", device->op,
	    device->name, format_duration(device->mean_ns).text, verdict->rate);
	if (device->mean_before_ns <= 0 || device->mean_before_ns >= device->mean_ns)
		return;
	say(prose, "; it took %s", format_duration(device->mean_before_ns).text);
	if (verdict->rate_before >= 0)
		say(prose, " at %.0f", verdict->rate_before);
}

struct unit_text count_text(uint64_t count)
{
	struct unit_text out;

	if (count >= 10000)
		return format_count((double)count);
	snprintf(out.text, sizeof(out.text), "%u", (unsigned)count);
	return out;
}

void say_count(struct prose *prose, uint64_t count, const char *noun)
{
	say(prose, "%s %s%s", count_text(count).text, noun, count == 1 ? "" : "s");
}

void say_separator(struct prose *prose, size_t index, size_t count)
{
	if (index)
		say(prose, index + 1 == count ? " and " : ", ");
}

void end_sentence(struct prose *prose)
{
	if (!prose->open || !*prose->open || prose->open[strlen(prose->open) - 1] != '?')
		say(prose, ".");
	json_put_text(prose->out, prose->name, prose->open);
	free(prose->open);
	prose->open = NULL;
}

struct unit_text length_text(int64_t ns)
{
	unsigned seconds = (unsigned)fmax(0, round((double)ns / 1e9));
	struct unit_text out;

	if (seconds < 120)
		snprintf(out.text, sizeof(out.text), "%us", seconds);
	else if (seconds < 3600)
		snprintf(out.text, sizeof(out.text), "%um%02us", seconds / 60, seconds % 60);
	else
		snprintf(out.text, sizeof(out.text), "%uh%02um", seconds / 3600, seconds / 60 % 60);
	return out;
}

struct unit_text percent_text(double share)
{
	struct unit_text out;

	snprintf(out.text, sizeof(out.text), "%.0f%%", 100 * fmin(share, 1));
	return out;
}

const char *mount_text(const struct report *report, uint32_t fsid)
{
	const struct filesystem *fs = report_filesystem(report, fsid);

	return fs ? fs->mount : "an unknown filesystem";
}

const char *origin_phrase(const char *origin)
{
	static const char *const origins[] = { BLOCK_ORIGINS(AS_NAME) NULL };
	static const char *const phrases[BLOCK_ORIGIN_COUNT + 1] = {
		[ORIGIN_TASK] = "I/O of unnamed tasks",         [ORIGIN_WRITEBACK] = "write-back",
		[ORIGIN_JOURNAL] = "journal's writes",          [ORIGIN_SWAP] = "swapping",
		[ORIGIN_RAID] = "RAID array's own I/O",         [ORIGIN_OTHER] = "kernel's own I/O",
		[BLOCK_ORIGIN_COUNT] = "I/O of unknown origin",
	};

	return phrases[index_of_name(origins, origin)];
}

const char *share_base_phrase(enum share_base base)
{
	static const char *const phrases[SHARE_INFERRED + 1] = {
		[SHARE_OF_TIME] = "the time",
		[SHARE_OF_ADDED_TIME] = "the added time",
		[SHARE_OF_SLOW_CALLS] = "the time in its slow calls",
		[SHARE_OF_WAITING] = "the time off the CPU",
		[SHARE_OF_STUCK] = "the time",
		[SHARE_INFERRED] = "the time",
	};

	return phrases[base];
}
