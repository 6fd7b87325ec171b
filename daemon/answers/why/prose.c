/* SPDX-License-Identifier: MIT */
/* The words and small phrases that sentences are put together from. */
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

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

void say_who(struct prose *prose, const char *cgroup, const char *app)
{
	if (who_is_known(cgroup, app) && *cgroup)
		say(prose, "%s in %s", app, cgroup);
	else
		say(prose, "%s", app);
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
	say(prose, ".");
	json_put_text(prose->out, NULL, prose->open);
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

const char *cause_phrase(enum cause cause)
{
	static const char *const phrases[CAUSE_COUNT] = {
		[CAUSE_CPU] = "running on a CPU",
		[CAUSE_RUNQ] = "waiting for a CPU",
		[CAUSE_DISK] = "waiting for the disk",
		[CAUSE_JOURNAL] = "waiting for the journal",
		[CAUSE_DIRTY] = "throttled for having too many dirty pages",
		[CAUSE_NETWORK] = "waiting for the server",
		[CAUSE_OTHER] = "waiting for something else",
		[CAUSE_LOCK] = "waiting for a lock",
		[CAUSE_FREEZE] = "waiting for a frozen filesystem",
		[CAUSE_MEMORY] = "waiting for memory",
		[CAUSE_THROTTLE] = "held back by a limit on I/O",
		[CAUSE_FUSE] = "waiting for a FUSE server or a fanotify listener",
	};

	return phrases[cause];
}
