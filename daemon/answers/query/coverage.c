// SPDX-License-Identifier: MIT
#include "daemon/answers/query/coverage.h"

#include <stdlib.h>

#include "daemon/collectors/collectors.h"
#include "daemon/answers/query/text.h"
#include "proto/label.h"
#include "proto/memory.h"

/* Filesystems of one type that miss the same thing for the same reason. */
struct omission {
	const char *fstype; /* NULL for a metric that is not by filesystem */
	const char *value;  /* NULL: every value */
	bool partial;
	char *reason;
	struct buffer filesystems;
};

struct survey {
	const struct metric *metric;
	const struct filter *filter;
	struct buffer filesystems, values, omissions;
	bool all_values; /* the filter leaves none of them out */
	bool any_measured;
	/* What to say if nothing is measured. */
	struct coverage_subject worst;
	enum coverage_level worst_level;
	char *worst_reason;
};

#define FILESYSTEM_COUNT(buffer) BUFFER_COUNT(buffer, const struct filesystem *)
#define FILESYSTEM_AT(buffer, index) (BUFFER_ITEMS(buffer, const struct filesystem *)[index])

/* The likes of /proc count only when they are named, or are all that a wildcard finds. */
static void list_filesystems(const struct filter *filter, struct buffer *list)
{
	bool picks = filter_picks_filesystems(filter);

	for (int take_any = 0; take_any <= picks && !list->length; take_any++)
		for (size_t i = 0; i < filesystem_count(); i++) {
			const struct filesystem *fs = filesystem_at(i);

			if ((picks || !fs->unmounted_ns) && filter_keeps_filesystem(filter, fs) &&
			    (take_any || fs->type != FS_TYPE_NONE ||
			     filter_names_filesystem(filter, fs)))
				*BUFFER_PUSH(list, const struct filesystem *) = fs;
		}
}

const struct filesystem *coverage_only_filesystem(const struct metric *metric,
						  const struct filter *filter)
{
	struct buffer list = { 0 };

	if ((metric->by_filesystem || metric_is_by_disk(metric)) &&
	    filter_picks_filesystems(filter))
		list_filesystems(filter, &list);

	const struct filesystem *only =
		FILESYSTEM_COUNT(&list) == 1 ? FILESYSTEM_AT(&list, 0) : NULL;

	buffer_release(&list);
	return only;
}

static void offer_value(struct survey *survey, const char *value)
{
	if (!value || filter_keeps_value(survey->filter, LABEL_OWN, value))
		*BUFFER_PUSH(&survey->values, const char *) = value;
	else
		survey->all_values = false;
}

static void list_values(struct survey *survey)
{
	const struct label_value *fixed = survey->metric->labels[0].values;

	survey->all_values = true;
	if (metric_is_by_disk(survey->metric)) {
		size_t count;
		const struct disk *disks = disks_all(&count);

		for (size_t i = 0; i < count; i++)
			offer_value(survey, disks[i].name);
		survey->all_values = false;
		return;
	}
	if (!fixed)
		offer_value(survey, NULL);
	for (; fixed && fixed->name; fixed++)
		offer_value(survey, fixed->name);
}

static bool same_text(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}

static void add_omission(struct survey *survey, struct coverage_subject subject,
			 struct coverage coverage)
{
	struct omission *omission = BUFFER_ITEMS(&survey->omissions, struct omission);
	size_t left = BUFFER_COUNT(&survey->omissions, struct omission);
	const char *fstype = subject.fs ? subject.fs->fstype : NULL;
	bool partial = coverage.level == PARTLY_MEASURED;

	for (; left; left--, omission++)
		if (omission->value == subject.value && omission->partial == partial &&
		    same_text(omission->fstype, fstype) &&
		    same_text(omission->reason, coverage.reason))
			break;
	if (!left) {
		omission = BUFFER_PUSH(&survey->omissions, struct omission);
		*omission = (struct omission){
			fstype, subject.value, partial, xstrdup(coverage.reason), { 0 }
		};
	}
	*BUFFER_PUSH(&omission->filesystems, const struct filesystem *) = subject.fs;
}

static void note(struct survey *survey, struct coverage_subject subject, struct coverage coverage)
{
	if (coverage.level <= PARTLY_MEASURED)
		survey->any_measured = true;
	if (coverage.level == MEASURED)
		return;
	if (!coverage.reason)
		coverage.reason = "its collector cannot see it";
	if (coverage.level >= NOT_MEASURED &&
	    (!survey->worst_reason || coverage.level < survey->worst_level)) {
		free(survey->worst_reason);
		survey->worst = subject;
		survey->worst_level = coverage.level;
		survey->worst_reason = xstrdup(coverage.reason);
	}
	/* Where there is nothing to measure nothing is left out, though whoever names it may
	 * wonder. */
	if (coverage.level != NOT_APPLICABLE ||
	    (subject.fs && filter_names_filesystem(survey->filter, subject.fs)))
		add_omission(survey, subject, coverage);
}

static struct coverage coverage_of(const struct survey *survey, const struct filesystem *fs,
				   size_t value)
{
	const char *const *values = BUFFER_ITEMS(&survey->values, const char *);

	return metric_coverage(survey->metric, (struct coverage_subject){ fs, values[value] });
}

static void survey_filesystem(struct survey *survey, const struct filesystem *fs)
{
	const char *const *values = BUFFER_ITEMS(&survey->values, const char *);
	size_t count = BUFFER_COUNT(&survey->values, const char *);
	struct coverage first = coverage_of(survey, fs, 0);
	size_t alike = 1;

	for (; alike < count; alike++) {
		struct coverage other = coverage_of(survey, fs, alike);

		if (other.level != first.level || other.reason != first.reason)
			break;
	}
	if (alike == count && (survey->all_values || first.level == MEASURED)) {
		note(survey, (struct coverage_subject){ fs, NULL }, coverage_of(survey, fs, 0));
		return;
	}
	for (size_t i = 0; i < count; i++)
		note(survey, (struct coverage_subject){ fs, values[i] },
		     coverage_of(survey, fs, i));
}

static void write_omission(const struct survey *survey, const struct omission *omission,
			   const struct filesystem *only, struct buffer *out)
{
	text_separate(out);
	text_raw(out, "{\"labels\":{");
	if (only) {
		text_key(out, "mount");
		text_string(out, only->mount);
	}
	if (omission->fstype) {
		text_key(out, "fstype");
		text_string(out, omission->fstype);
	}
	if (omission->value) {
		text_key(out, survey->metric->labels[0].name);
		text_string(out, omission->value);
	}
	text_raw(out, omission->partial ? "},\"partial\":true" : "},\"partial\":false");
	text_key(out, "reason");
	text_string(out, omission->reason);
	text_raw(out, "}");
}

static size_t count_of_type(const struct survey *survey, const char *fstype)
{
	size_t count = 0;

	for (size_t i = 0; i < FILESYSTEM_COUNT(&survey->filesystems); i++)
		count += same_text(FILESYSTEM_AT(&survey->filesystems, i)->fstype, fstype);
	return count;
}

static void write_omissions(const struct survey *survey, struct buffer *out)
{
	text_raw(out, "[");
	for (size_t i = 0; i < BUFFER_COUNT(&survey->omissions, struct omission); i++) {
		const struct omission *omission =
			&BUFFER_ITEMS(&survey->omissions, struct omission)[i];
		size_t count = FILESYSTEM_COUNT(&omission->filesystems);

		if (count >= count_of_type(survey, omission->fstype))
			write_omission(survey, omission, NULL, out);
		else
			for (size_t k = 0; k < count; k++)
				write_omission(survey, omission,
					       FILESYSTEM_AT(&omission->filesystems, k), out);
	}
	text_raw(out, "]");
}

static int fail_not_measured(const struct survey *survey, struct rpc_error *error)
{
	const struct filesystem *fs = survey->worst.fs;
	const char *value = survey->worst.value;
	char *of = value ? xasprintf(" for %s %s", survey->metric->labels[0].name, value)
			 : xstrdup("");
	bool several = FILESYSTEM_COUNT(&survey->filesystems) > 1;

	rpc_fail(error, RPC_NOT_MEASURED, "%s is not measured%s%s%s%s, because %s",
		 survey->metric->name, of, fs ? " on " : "", fs ? fs->mount : "",
		 several ? " or the other filesystems" : "", survey->worst_reason);
	free(of);
	return -1;
}

static int fail_unknown_disk(const char *pattern, struct rpc_error *error)
{
	size_t count;
	const struct disk *disks = disks_all(&count);
	const char **names = xcalloc(count + 1, sizeof(*names));

	for (size_t i = 0; i < count; i++)
		names[i] = disks[i].name;
	rpc_fail_unknown(error, RPC_INVALID_PARAMS, "disk", pattern, names);
	free(names);
	return -1;
}

/* A filter that nothing on this host can match would otherwise be answered with zeros. */
static int check_something_is_picked(const struct survey *survey, struct rpc_error *error)
{
	const struct filter *filter = survey->filter;
	const char *mount = filter_pattern(filter, LABEL_MOUNT, 0);
	const char *disk = filter_pattern(filter, LABEL_OWN, 0);

	if (survey->metric->by_filesystem && !survey->filesystems.length &&
	    filter_picks_filesystems(filter) &&
	    !filter_keeps_filesystem(filter, &(struct filesystem){ .fsid = 0 }))
		return rpc_fail(error, RPC_NOT_MOUNTED,
				"no filesystem matches the filter; `iolens mounts` lists them");
	if (!metric_is_by_disk(survey->metric) || survey->values.length || (!mount && !disk))
		return 0;
	if (!mount)
		return fail_unknown_disk(disk, error);
	return rpc_fail(error, RPC_NOT_MEASURED,
			"%s is not measured for %s, because no %sdisk of this host is beneath it; "
			"`iolens mounts` shows the disks of each filesystem",
			survey->metric->name, mount, disk ? "such " : "");
}

static int run_survey(struct survey *survey, struct evidence evidence, struct rpc_error *error)
{
	const struct metric *metric = survey->metric;
	struct collector_status status = collector_status(metric->collector);
	struct coverage_subject anything = { 0 };

	if (status.state == COLLECTOR_ON) {
		if (metric->by_filesystem)
			list_filesystems(survey->filter, &survey->filesystems);
		list_values(survey);
		if (!evidence.data && check_something_is_picked(survey, error))
			return -1;
	}
	if (!survey->values.length || (metric->by_filesystem && !survey->filesystems.length))
		note(survey, anything, metric_coverage(metric, anything));
	else if (!metric->by_filesystem)
		survey_filesystem(survey, NULL);
	else
		for (size_t i = 0; i < FILESYSTEM_COUNT(&survey->filesystems); i++)
			survey_filesystem(survey, FILESYSTEM_AT(&survey->filesystems, i));

	if (!survey->any_measured && !evidence.data)
		return fail_not_measured(survey, error);
	if (!status.attribution && filter_uses_who(survey->filter) && !evidence.attributed_data)
		return rpc_fail(error, RPC_NOT_MEASURED,
				"%s is not measured by cgroup or app, because attribution is off; "
				"set `attribution = on` under [%s] in the config file",
				metric->name, collector_names[metric->collector]);
	return 0;
}

int coverage_check(const struct metric *metric, const struct filter *filter,
		   struct evidence evidence, struct buffer *unmeasured, struct rpc_error *error)
{
	struct survey survey = { .metric = metric, .filter = filter };
	int result = run_survey(&survey, evidence, error);

	if (!result)
		write_omissions(&survey, unmeasured);
	for (size_t i = 0; i < BUFFER_COUNT(&survey.omissions, struct omission); i++) {
		struct omission *omission = &BUFFER_ITEMS(&survey.omissions, struct omission)[i];

		free(omission->reason);
		buffer_release(&omission->filesystems);
	}
	buffer_release(&survey.omissions);
	buffer_release(&survey.filesystems);
	buffer_release(&survey.values);
	free(survey.worst_reason);
	return result;
}
