// SPDX-License-Identifier: MIT
#include "daemon/answers/query/unmeasured.h"

#include <stdlib.h>

#include "proto/json_writer.h"
#include "proto/label_values.h"
#include "proto/memory.h"

/* Filesystems of one type that miss the same thing for the same reason. */
struct omission {
	const char *fstype; /* NULL for a metric that is not by filesystem */
	const char *value;  /* NULL: every value */
	bool partial;
	const char *reason;
	struct buffer filesystems;
};

struct survey {
	const struct subjects *subjects;
	struct buffer omissions;
	struct buffer intervals, by_value; /* room to work in */
	bool any_measured;
	/* What to say if nothing is measured. */
	struct coverage_subject worst_subject;
	struct coverage worst;
};

static void add_omission(struct survey *survey, struct coverage_subject subject,
			 struct coverage coverage)
{
	struct omission wanted = { subject.fs ? subject.fs->fstype : NULL, subject.value,
				   coverage.level == PARTLY_MEASURED, .reason = coverage.reason };
	struct omission *found = NULL;

	BUFFER_FOR_EACH (struct omission, omission, &survey->omissions)
		if (omission->value == wanted.value && omission->partial == wanted.partial &&
		    same_text(omission->fstype, wanted.fstype) &&
		    same_text(omission->reason, wanted.reason))
			found = omission;
	if (!found) {
		found = BUFFER_PUSH(&survey->omissions, struct omission);
		*found = wanted;
	}
	*BUFFER_PUSH(&found->filesystems, const struct filesystem *) = subject.fs;
}

static void note(struct survey *survey, struct coverage_subject subject, struct coverage coverage)
{
	survey->any_measured |= coverage_sees_any(coverage);
	if (coverage.level == MEASURED)
		return;
	if (!coverage_sees_any(coverage) &&
	    (!survey->worst.reason || coverage.level < survey->worst.level)) {
		survey->worst_subject = subject;
		survey->worst = coverage;
	}
	/* These leave out nothing, or next to nothing, though whoever names it may wonder. */
	if ((coverage.level != NOT_APPLICABLE && !coverage.routine) ||
	    (subject.fs && filter_names_filesystem(survey->subjects->filter, subject.fs)))
		add_omission(survey, subject, coverage);
}

static struct coverage coverage_while_on(struct survey *survey, struct coverage_subject subject)
{
	const struct subjects *subjects = survey->subjects;

	survey->intervals.length = 0;
	coverage_intervals(subjects->recording, subjects->metric, subject, subjects->period,
			   &survey->intervals);
	return coverage_overall(&survey->intervals, true);
}

/* `fs` may be NULL. Values that fare alike are told of together. */
static void survey_values(struct survey *survey, const struct filesystem *fs)
{
	const struct subjects *subjects = survey->subjects;
	const struct coverage_subject *values =
		BUFFER_ITEMS(&subjects->values, struct coverage_subject);
	size_t count = BUFFER_COUNT(&subjects->values, struct coverage_subject);
	struct coverage *coverages = buffer_room(&survey->by_value, count * sizeof(*coverages));
	bool alike = true;

	for (size_t i = 0; i < count; i++) {
		coverages[i] = coverage_while_on(
			survey, (struct coverage_subject){ fs, values[i].disk, values[i].value });
		alike &= coverages[i].level == coverages->level &&
			 coverages[i].reason == coverages->reason;
	}
	if (alike && subjects->all_values)
		note(survey, (struct coverage_subject){ .fs = fs }, *coverages);
	else
		for (size_t i = 0; i < count; i++)
			note(survey,
			     (struct coverage_subject){ .fs = fs, .value = values[i].value },
			     coverages[i]);
}

static struct coverage coverage_of_its_collector(const struct subjects *subjects)
{
	return coverage_of_collector(subjects->recording, subjects->metric->collector,
				     subjects->period);
}

static struct survey survey_make(const struct subjects *subjects)
{
	struct coverage running = coverage_of_its_collector(subjects);
	struct survey survey = { .subjects = subjects };
	const struct coverage_subject host = { 0 };

	note(&survey, host, running);
	if (!coverage_sees_any(running) &&
	    !coverage_was_on(subjects->recording, subjects->metric->collector, subjects->period))
		return survey;
	/* That it was on is not yet to have measured anything. */
	survey.any_measured = false;
	if (!subjects->values.length ||
	    (subjects->metric->by_filesystem && !subjects->filesystems.length))
		note(&survey, host, coverage_while_on(&survey, host));
	else if (!subjects->metric->by_filesystem)
		survey_values(&survey, NULL);
	else
		FOR_EACH_SUBJECT_FS (fs, subjects)
			survey_values(&survey, *fs);
	return survey;
}

static void survey_release(struct survey *survey)
{
	BUFFER_FOR_EACH (struct omission, omission, &survey->omissions)
		buffer_release(&omission->filesystems);
	buffer_release(&survey->omissions);
	buffer_release(&survey->intervals);
	buffer_release(&survey->by_value);
}

static void put_omission(const struct metric *metric, const struct omission *omission,
			 const struct filesystem *only, struct buffer *out)
{
	json_open_object(out, NULL);
	json_open_object(out, "labels");
	if (only)
		json_put_text(out, "mount", only->mount);
	if (omission->fstype)
		json_put_text(out, "fstype", omission->fstype);
	if (omission->value)
		json_put_text(out, metric->labels[0].name, omission->value);
	json_close_object(out);
	json_put_bool(out, "partial", omission->partial);
	json_put_text(out, "reason", omission->reason);
	json_close_object(out);
}

static bool is_of_its_whole_type(const struct subjects *subjects, const struct omission *omission)
{
	size_t of_type = 0;

	FOR_EACH_SUBJECT_FS (fs, subjects)
		of_type += same_text((*fs)->fstype, omission->fstype);
	return BUFFER_COUNT(&omission->filesystems, const struct filesystem *) >= of_type;
}

/* A mount point picks the disks that were found beneath it, which may not be all of them. */
static void put_missing_disks(const struct subjects *subjects, struct buffer *out)
{
	FOR_EACH_SUBJECT_FS (fs, subjects)
		if ((*fs)->disks_missing)
			put_omission(subjects->metric,
				     &(struct omission){ .partial = true,
							 .reason = (*fs)->disks_missing },
				     *fs, out);
}

const char *label_shortfall(const struct recording *recording, enum label_id label)
{
	if (label_comes_from_cgroup(label) && recording->status.no_cgroups)
		return recording->status.no_cgroups;
	if (label != LABEL_NAMESPACE && label != LABEL_POD_NAME)
		return NULL;
	return recording->pods.all.length
		       ? recording->status.unlisted_pods
		       : "no pod has been named; on a Kubernetes node, run `iolens name-pods`";
}

void unmeasured_put(const struct subjects *subjects, const char *unnamed, struct buffer *out)
{
	struct survey survey = survey_make(subjects);

	json_open_list(out, "unmeasured");
	BUFFER_FOR_EACH (const struct omission, omission, &survey.omissions)
		if (is_of_its_whole_type(subjects, omission))
			put_omission(subjects->metric, omission, NULL, out);
		else
			BUFFER_FOR_EACH (const struct filesystem *const, fs, &omission->filesystems)
				put_omission(subjects->metric, omission, *fs, out);
	if (metric_is_by_disk(subjects->metric))
		put_missing_disks(subjects, out);
	if (unnamed)
		put_omission(subjects->metric,
			     &(struct omission){ .partial = true, .reason = unnamed }, NULL, out);
	json_close_list(out);
	survey_release(&survey);
}

static int fail_not_measured(const struct survey *survey, struct rpc_error *error)
{
	const struct metric *metric = survey->subjects->metric;
	const struct filesystem *fs = survey->worst_subject.fs;
	const char *value = survey->worst_subject.value;
	char *of = value ? xasprintf(" for %s %s", metric->labels[0].name, value) : xstrdup("");
	bool several = fs && subjects_filesystem_count(survey->subjects) > 1;

	rpc_fail_unmeasured(error, survey->worst.reason, "%s is not measured%s%s%s%s", metric->name,
			    of, fs ? " on " : "", fs ? fs->mount : "",
			    several ? " or the other filesystems" : "");
	free(of);
	return -1;
}

static int fail_unknown_disk(const struct subjects *subjects, const char *pattern,
			     struct rpc_error *error)
{
	struct buffer names = { 0 };

	BUFFER_FOR_EACH (const struct known_disk, known, &subjects->recording->disks.known)
		if (!known->gone_ns && metric_takes_device(subjects->metric, known))
			*BUFFER_PUSH(&names, const char *) = known->disk.name;
	if (!names.length && metric_is_by_volume(subjects->metric))
		return rpc_fail(
			error, RPC_INVALID_PARAMS,
			"unknown volume \"%s\": this host has no device-mapper or md device",
			pattern);
	*BUFFER_PUSH(&names, const char *) = NULL;
	rpc_fail_unknown(error, RPC_INVALID_PARAMS, subjects->metric->labels[0].name, pattern,
			 BUFFER_ITEMS(&names, const char *));
	buffer_release(&names);
	return -1;
}

/* A filter that nothing on this host can match would otherwise be answered with zeros. */
static int require_something_picked(const struct subjects *subjects, struct rpc_error *error)
{
	const struct filter *filter = subjects->filter;
	const char *mount = filter_pattern(filter, LABEL_MOUNT, 0);
	const char *disk = filter_pattern(filter, LABEL_OWN, 0);

	if (subjects->metric->by_filesystem && !subjects->filesystems.length &&
	    filter_picks_filesystems(filter) &&
	    !filter_keeps_filesystem(filter, &(struct filesystem){ .fsid = 0 }))
		return rpc_fail(error, RPC_NOT_MOUNTED,
				"no filesystem matches the filter; `iolens mounts` lists them");
	if (!metric_is_by_disk(subjects->metric) || subjects->values.length || (!mount && !disk))
		return 0;
	if (!mount)
		return fail_unknown_disk(subjects, disk, error);

	char *reason = xasprintf("no %s%s of this host is beneath it; `iolens mounts` shows the "
				 "disks of each filesystem",
				 disk ? "such " : "", subjects->metric->labels[0].name);

	rpc_fail_unmeasured(error, reason, "%s is not measured for %s", subjects->metric->name,
			    mount);
	free(reason);
	return -1;
}

int require_measured(const struct recording *recording, const struct metric *metric,
		     const struct filter *filter, struct period period, struct rpc_error *error)
{
	struct subjects subjects = subjects_find(recording, metric, filter, period);
	struct survey survey = survey_make(&subjects);
	int result = 0;

	if (coverage_sees_any(coverage_of_its_collector(&subjects)))
		result = require_something_picked(&subjects, error);
	if (!result && !survey.any_measured)
		result = fail_not_measured(&survey, error);
	survey_release(&survey);
	subjects_release(&subjects);
	return result;
}

static bool keeps_pod(const struct filter *filter, const char *namespace, const char *name)
{
	return filter_keeps_value(filter, LABEL_NAMESPACE, namespace) &&
	       filter_keeps_value(filter, LABEL_POD_NAME, name);
}

/* A pod that was never named may have been busy, so its name must not be answered with zeros. */
static int require_known_pod(const struct recording *recording, const struct metric *metric,
			     const struct filter *filter, struct rpc_error *error)
{
	const char *shortfall = label_shortfall(recording, LABEL_POD_NAME);

	if (!filter_uses(filter, LABEL_NAMESPACE) && !filter_uses(filter, LABEL_POD_NAME))
		return 0;
	if (recording->pods.all.length &&
	    (keeps_pod(filter, "", "") || keeps_pod(filter, LABEL_UNKNOWN, LABEL_UNKNOWN) ||
	     keeps_pod(filter, LABEL_OTHER, LABEL_OTHER)))
		return 0;
	BUFFER_FOR_EACH (struct pod *const, pod, &recording->pods.all)
		if (keeps_pod(filter, (*pod)->namespace, (*pod)->name))
			return 0;
	return rpc_fail_unmeasured(
		error, shortfall ? shortfall : "no such pod was seen on this host",
		"%s is not measured for that namespace or pod_name", metric->name);
}

int require_cgroups(const struct recording *recording, const struct metric *metric,
		    const struct filter *filter, struct rpc_error *error)
{
	for (enum label_id label = 0; recording->status.no_cgroups && label < LABEL_COUNT; label++)
		if (label_comes_from_cgroup(label) && filter_uses(filter, label) &&
		    !same_text(filter_pattern(filter, label, 0), "/"))
			return rpc_fail_unmeasured(
				error, recording->status.no_cgroups,
				"%s is not measured by cgroup, unit, pod or container",
				metric->name);
	return require_known_pod(recording, metric, filter, error);
}

int require_attribution(const struct recording *recording, const struct metric *metric,
			const struct filter *filter, struct rpc_error *error)
{
	enum label_id origin = label_by_name(metric, "origin");
	bool by_origin = origin != LABEL_COUNT && filter_uses(filter, origin);

	if (recording->status.collectors[metric->collector].attribution ||
	    (!filter_uses_who(filter) && !by_origin))
		return require_cgroups(recording, metric, filter, error);

	char *reason = xasprintf("attribution is off; set `attribution = on` under [%s] in the "
				 "config file",
				 collector_names[metric->collector]);

	rpc_fail_unmeasured(error, reason, "%s is not measured by %s", metric->name,
			    by_origin ? "origin" : "cgroup or app");
	free(reason);
	return -1;
}
