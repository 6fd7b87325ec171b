/* SPDX-License-Identifier: MIT */
#include "daemon/answers/why/evidence.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/answers/why/report.h"
#include "proto/label.h"
#include "proto/memory.h"

#define WRITEBACK_LAG_NS SECONDS(30)
#define JUST_BEFORE_NS SECONDS(10)

const struct breakdown no_evidence;

struct query *of_everyone(const struct finding *finding, const struct question *question,
			  struct span span)
{
	return query_new(finding_recording(finding), question->metric, span);
}

struct query *of_its_activity(const struct finding *finding, const struct question *question,
			      struct span span)
{
	struct query *query =
		activity_query(&finding->report->view, &finding->activity, question->metric, span);

	activity_add_place(query, &finding->activity);
	return query;
}

struct query *of_its_filesystem(const struct finding *finding, const struct question *question,
				struct span span)
{
	struct query *query = of_everyone(finding, question, span);

	query_where_fsid(query, finding->activity.fsid);
	return query;
}

struct query *of_its_disks(const struct finding *finding, const struct question *question,
			   struct span span)
{
	struct query *query = of_everyone(finding, question, span);

	/* Without a condition, every disk would answer. */
	query_where(query, "disk", question->name ? question->name : "");
	BUFFER_FOR_EACH (const struct disk_use, use, &finding->disks)
		if (!question->name)
			query_where(query, "disk", use->disk.name);
	return query;
}

struct query *of_its_volumes(const struct finding *finding, const struct question *question,
			     struct span span)
{
	struct query *query = of_everyone(finding, question, span);

	query_where(query, "volume", "");
	BUFFER_FOR_EACH (const struct disk_use, use, &finding->disks)
		for (size_t i = 0; i < use->via_count; i++)
			query_where(query, "volume", use->via[i]);
	return query;
}

struct query *of_filesystems_on_its_disks(const struct finding *finding,
					  const struct question *question, struct span span)
{
	struct query *query = of_its_filesystem(finding, question, span);

	FOR_EACH_FILESYSTEM (fs, &finding_recording(finding)->filesystems)
		BUFFER_FOR_EACH (const struct disk_use, use, &finding->disks)
			if (filesystem_has_disk(fs, use->disk.name) &&
			    periods_overlap(filesystem_life(fs), span_period(finding->span)))
				query_where_fsid(query, fs->fsid);
	return query;
}

struct query *of_its_waiters_cgroups(const struct finding *finding, const struct question *question,
				     struct span span)
{
	struct query *query = of_everyone(finding, question, span);

	for (size_t i = 0; i < finding->waiter_count && i < MAX_NAMED; i++)
		query_where(query, "cgroup", finding->waiters[i].who.cgroup);
	return query;
}

struct query *of_someone(const struct finding *finding, const struct question *question,
			 struct span span)
{
	struct query *query = of_everyone(finding, question, span);

	query_where(query, "cgroup", question->who.cgroup);
	query_where(query, "app", question->who.app);
	return query;
}

static bool are_same(const struct question *a, const struct question *b)
{
	for (size_t i = 0; i < BREAKDOWN_LABELS; i++)
		if (!same_text(a->by[i], b->by[i]))
			return false;
	return a->metric == b->metric && a->of == b->of && a->when == b->when &&
	       same_text(a->name, b->name) && same_who(a->who, b->who);
}

static struct query *make_query(const struct metric *metric, struct span span, const void *subject)
{
	const struct evidence *asked = subject;

	return asked->question.of(asked->finding, &asked->question, span);
}

/* One that came upon a load that was there already must look further back to see it grow. */
static struct span just_before(const struct finding *finding)
{
	const struct episode *episode = &finding->episode;
	int64_t end_ns = episode->better_to_ns;

	if (episode->has_better_past)
		return span_between(MAX(end_ns - JUST_BEFORE_NS, episode->better_from_ns), end_ns);
	return span_between(MAX(end_ns - BEFORE_NS, finding->report->history_start_ns), end_ns);
}

static void ask(const struct finding *finding, struct evidence *asked)
{
	const struct episode *episode = &finding->episode;
	enum when when = asked->question.when;
	struct span lag =
		span_between(finding->span.start_ns - WRITEBACK_LAG_NS, finding->span.start_ns);
	struct comparison comparison = {
		.metric = asked->question.metric,
		.by = asked->question.by,
		.make = make_query,
		.subject = asked,
		.now = finding->span,
		.only_before = when == JUST_BEFORE,
	};

	if (when == COMPARED)
		comparison.before = span_between(episode->better_from_ns, episode->better_to_ns);
	else if (when == JUST_BEFORE)
		comparison.before = just_before(finding);
	else if (when == LAG_BEFORE)
		comparison.now = lag;
	else if (when == LAG_AND_DURING)
		comparison.now.start_ns = lag.start_ns;
	breakdown_compare(&finding->report->batch, &asked->answer, &comparison);
}

const struct breakdown *evidence(struct finding *finding, struct question question)
{
	if (finding->awaits_evidence)
		return &no_evidence;
	BUFFER_FOR_EACH (struct evidence *, known, &finding->evidence)
		if (are_same(&(*known)->question, &question))
			return &(*known)->answer;

	struct evidence *asked = xcalloc(1, sizeof(*asked));

	*asked = (struct evidence){ .finding = finding, .question = question };
	*BUFFER_PUSH(&finding->evidence, struct evidence *) = asked;
	ask(finding, asked);
	finding->awaits_evidence = true;
	return &no_evidence;
}

bool evidence_went_wrong(const struct finding *finding)
{
	BUFFER_FOR_EACH (struct evidence *const, known, &finding->evidence)
		if (breakdown_went_wrong(&(*known)->answer))
			return true;
	return false;
}

void evidence_release(struct finding *finding)
{
	BUFFER_FOR_EACH (struct evidence *, known, &finding->evidence) {
		breakdown_clear(&(*known)->answer);
		free(*known);
	}
	buffer_release(&finding->evidence);
}
