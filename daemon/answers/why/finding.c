/* SPDX-License-Identifier: MIT */
#include "daemon/answers/why/finding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/why/evidence.h"
#include "daemon/answers/why/report.h"
#include "proto/memory.h"

#define MOST_HOLDERS 64

struct finding *finding_new(struct report *report, const struct activity *activity)
{
	struct finding *finding = xcalloc(1, sizeof(*finding));
	const struct breakdown **kept[] = {
		&finding->calls,       &finding->calls_by_io, &finding->errors,
		&finding->disk_times,  &finding->disk_queues, &finding->disk_sizes,
		&finding->disk_errors, &finding->disk_ages,   &finding->volume_times,
		&finding->journal,     &finding->run_queue,
	};

	finding->report = report;
	finding->activity = *activity;
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		*kept[i] = &no_evidence;
	return finding;
}

void slow_sample_clear(struct slow_sample *sample)
{
	free(sample->longest);
	*sample = (struct slow_sample){ 0 };
}

void stuck_group_clear(struct stuck_group *group)
{
	for (size_t i = 0; i < MAX_NAMED; i++)
		free(group->longest[i]);
	*group = (struct stuck_group){ 0 };
}

void finding_free(struct finding *finding)
{
	BUFFER_FOR_EACH (struct holding, holding, &finding->holdings) {
		free(holding->cgroup);
		free(holding->app);
	}
	buffer_release(&finding->holdings);
	buffer_release(&finding->disks);
	buffer_release(&finding->also);
	evidence_release(finding);
	slow_sample_clear(&finding->sample);
	stuck_group_clear(&finding->stuck);
	free(finding);
}

void finding_add_holder(struct finding *finding, const struct call_identity *call, uint64_t ns)
{
	struct who holder = { call->holder.cgroup, call->holder.app };
	struct holding *found = NULL;

	if (!call->holder.pid || !holder.cgroup || !who_may_be_blamed(holder))
		return;
	BUFFER_FOR_EACH (struct holding, holding, &finding->holdings)
		if (same_who(holder, (struct who){ holding->cgroup, holding->app }))
			found = holding;
	if (!found && BUFFER_COUNT(&finding->holdings, struct holding) == MOST_HOLDERS)
		return;
	if (!found) {
		found = BUFFER_PUSH(&finding->holdings, struct holding);
		*found = (struct holding){ xstrdup(holder.cgroup), xstrdup(holder.app), 0, 0 };
	}
	found->held_ns += ns;
	found->others_ns += same_who(holder, (struct who){ call->cgroup, call->app }) ? 0 : ns;
}

const struct source *finding_source(const struct finding *finding)
{
	return &sources[finding->activity.source];
}

const struct recording *finding_recording(const struct finding *finding)
{
	return finding->report->view.recording;
}

const struct filesystem *finding_filesystem(const struct finding *finding)
{
	return report_filesystem(finding->report, finding->activity.fsid);
}

double finding_seconds(const struct finding *finding)
{
	return fmax(1, (double)(finding->span.end_ns - finding->span.start_ns) / SECOND);
}

struct breakdown_row finding_calls(const struct finding *finding)
{
	const struct breakdown_row *kind =
		breakdown_find(finding->calls_by_io, fs_io_names[finding->episode.io], NULL);

	return kind ? *kind : breakdown_first(finding->calls);
}

bool finding_is_no_slower(const struct finding *finding)
{
	struct breakdown_row calls = finding_calls(finding);

	return calls.before.count && calls.now.mean <= calls.before.mean &&
	       (double)calls.now.max < STALL_NS;
}

bool finding_may_be_older(const struct finding *finding)
{
	const struct episode *episode = &finding->episode;

	if (episode->symptom == SYMPTOM_STUCK)
		return false;
	return episode->at_edge ||
	       episode->since_ns <= finding->report->history_start_ns + episode->since_step_ns / 2;
}

static bool is_same_work(const struct activity *a, const struct activity *b)
{
	return a->source == b->source && a->fsid == b->fsid && !strcmp(a->disk, b->disk) &&
	       !strcmp(a->act, b->act);
}

size_t finding_other_activities(const struct finding *finding,
				const struct finding *parts[MAX_ALSO])
{
	size_t count = 0;

	BUFFER_FOR_EACH (struct finding *const, part, &finding->also) {
		bool is_new = !is_same_work(&(*part)->activity, &finding->activity);

		for (size_t i = 0; i < count; i++)
			is_new &= !is_same_work(&(*part)->activity, &parts[i]->activity);
		if (is_new && count < MAX_ALSO)
			parts[count++] = *part;
	}
	return count;
}

bool load_list_has(const struct load_list *list, struct who who)
{
	for (size_t i = 0; i < list->count; i++) {
		struct who named = list->loads[i].who;

		/* Where only its cgroup is known, any of that cgroup's apps may be meant. */
		if (same_who(named, who) ||
		    (named.app && who.app && !strcmp(named.app, LABEL_UNKNOWN) &&
		     !strcmp(named.cgroup, who.cgroup)))
			return true;
	}
	return false;
}

void load_list_add(struct load_list *list, struct load load)
{
	if (list->count < MAX_NAMED && !(load.who.app && load_list_has(list, load.who)))
		list->loads[list->count++] = load;
}

bool finding_blames(const struct finding *finding, struct who who)
{
	return load_list_has(&finding->verdict.neighbours, who) ||
	       load_list_has(&finding->verdict.holders, who);
}

bool findings_share_a_disk(const struct finding *a, const struct finding *b)
{
	BUFFER_FOR_EACH (const struct disk_use, mine, &a->disks)
		BUFFER_FOR_EACH (const struct disk_use, theirs, &b->disks)
			if (!strcmp(mine->disk.name, theirs->disk.name))
				return true;
	return false;
}

void cause_times_of(const struct breakdown *by_cause, uint64_t cause_ns[CAUSE_COUNT])
{
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		cause_ns[cause] = breakdown_figures(by_cause, cause_names[cause], NULL).sum;
}

uint64_t cause_total(const uint64_t cause_ns[CAUSE_COUNT])
{
	uint64_t total = 0;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		total += cause_ns[cause];
	return total;
}

enum cause largest_cause(const uint64_t cause_ns[CAUSE_COUNT])
{
	enum cause largest = CAUSE_OTHER;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (cause_ns[cause] > cause_ns[largest])
			largest = cause;
	return largest;
}
