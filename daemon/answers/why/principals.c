// SPDX-License-Identifier: MIT
/*
 * A process or a file is named only if it has over half of what the app did there, counting all
 * that was folded or that the caller may not see against it.
 */
#include "daemon/answers/why/principals.h"

#include <stdlib.h>

#include "daemon/answers/usage/ranking.h"
#include "proto/memory.h"

/* Beyond this many of a finding's waiters, none is looked up. */
#define WAITERS_LOOKED_UP 3
/* Slow calls are a sample: they name a waiter's file only if they hold this much of its waiting. */
#define LEAST_SAMPLED_SHARE 0.5

enum yardstick {
	BY_WAITING,
	BY_LOAD, /* a buffered write loads a disk without waiting for it */
	BY_CPU,
	BY_HOLDING,
};

struct inquiry {
	const struct finding *finding;
	struct who who;
	uint32_t fsid; /* 0: any on the finding's disks */
	enum yardstick yardstick;
	uint64_t
		least_sampled; /* by that yardstick, in slow calls, for them to count as evidence */
};

/* Each entry's weight is its USAGE_TIME. */
struct votes {
	struct usage_table pids, paths;
	uint64_t total;
};

struct principal {
	uint32_t pid;
	char *path;
	const char *named_from; /* NULL: there is neither */
};

static void vote(struct votes *votes, uint32_t pid, const char *path, uint64_t weight)
{
	struct usage_entry entry = { .cgroup = "", .app = "", .figures.of[USAGE_TIME] = weight };

	votes->total += weight;
	entry.number = pid;
	if (pid)
		usage_add(&votes->pids, &entry);
	entry.number = 0;
	entry.name = path;
	if (path)
		usage_add(&votes->paths, &entry);
}

static const struct usage_entry *winner(const struct usage_table *table, uint64_t total)
{
	FOR_EACH_USAGE (entry, table)
		if (entry->figures.of[USAGE_TIME] > total / 2)
			return entry;
	return NULL;
}

static struct principal elect(struct votes *votes, const char *source)
{
	const struct usage_entry *pid = winner(&votes->pids, votes->total);
	const struct usage_entry *path = winner(&votes->paths, votes->total);
	struct principal principal = { pid ? (uint32_t)pid->number : 0,
				       path ? xstrdup(path->name) : NULL,
				       pid || path ? source : NULL };

	usage_clear(&votes->pids);
	usage_clear(&votes->paths);
	return principal;
}

static bool is_in_place(const struct inquiry *inquiry, uint32_t fsid)
{
	if (inquiry->yardstick == BY_CPU)
		return true;
	if (inquiry->fsid)
		return fsid == inquiry->fsid;

	const struct filesystem *fs = report_filesystem(inquiry->finding->report, fsid);

	for (size_t i = 0; fs && i < fs->disk_count; i++)
		BUFFER_FOR_EACH (const struct disk_use, use, &inquiry->finding->disks)
			if (same_text(use->disk.name, fs->disks[i].disk.name))
				return true;
	return false;
}

static bool is_theirs(const struct inquiry *inquiry, const char *cgroup, const char *app)
{
	return same_text(app, inquiry->who.app) && same_text(cgroup, inquiry->who.cgroup);
}

static uint64_t weight_of(const struct inquiry *inquiry, const uint64_t *cause_ns,
			  const struct usage_figures *figures)
{
	const struct finding *finding = inquiry->finding;
	const uint64_t *of = figures->of;

	if (inquiry->yardstick == BY_CPU)
		return of[USAGE_CPU_TIME];
	if (inquiry->yardstick == BY_LOAD)
		return of[USAGE_BLOCKED] - cause_ns[CAUSE_RUNQ] + of[USAGE_WRITE_BYTES];
	return finding->cause == CAUSE_CPU ? of[USAGE_TIME] - of[USAGE_BLOCKED]
					   : cause_ns[finding->cause];
}

/* Returns whether its collector saw enough of the finding to speak for it. */
static bool ask_usage(const struct inquiry *inquiry, enum usage_of of, struct principal *principal)
{
	const struct call_view *view = &inquiry->finding->report->view;
	struct period period = span_period(inquiry->finding->span);
	struct votes votes = { 0 };
	int64_t covered_ns = 0, length_ns = period.end_ns - period.start_ns;
	size_t count;
	struct usage_step **steps =
		usage_steps_in(&view->recording->usage[of],
			       (struct period){ period.start_ns + (int64_t)NS_PER_MS,
						period.end_ns - (int64_t)NS_PER_MS },
			       &count);

	for (size_t i = 0; i < count; i++)
		covered_ns += (int64_t)steps[i]->covered_ns;
	/* Steps that are far longer than the finding tell of other times. */
	if (!count || covered_ns < length_ns / 2 || covered_ns > 2 * length_ns + SECONDS(2))
		return false;
	for (size_t i = 0; i < count; i++)
		FOR_EACH_USAGE (entry, &steps[i]->table) {
			if (!is_theirs(inquiry, entry->cgroup, entry->app) ||
			    !is_in_place(inquiry, entry->fsid))
				continue;

			bool is_shown = entry->kind != USAGE_OTHER && view_sees_usage(view, entry);
			uint32_t pid = of == USAGE_OF_FILES ? entry->part : (uint32_t)entry->number;

			vote(&votes, is_shown ? pid : 0,
			     is_shown && of == USAGE_OF_FILES ? entry->name : NULL,
			     weight_of(inquiry, entry->figures.blocked_ns, &entry->figures));
		}

	bool has_any = votes.total;

	*principal = elect(&votes, usage_of_words[of]);
	return has_any;
}

static void count_call(const struct inquiry *inquiry, struct votes *votes,
		       const struct call_record *record, bool is_stuck)
{
	const struct call_view *view = &inquiry->finding->report->view;
	const struct call_identity *call = &record->call;
	struct period lasted = { (int64_t)(record->end_ns - record->duration_ns),
				 (int64_t)record->end_ns };
	uint64_t cause_ns[CAUSE_COUNT];

	if (!periods_overlap(lasted, span_period(inquiry->finding->span)) ||
	    !is_in_place(inquiry, call->fsid))
		return;
	memcpy(cause_ns, record->cause_ns, sizeof(cause_ns));
	if (is_stuck)
		cause_ns[record->waiting] = record->duration_ns;
	if (inquiry->yardstick == BY_HOLDING) {
		if (call->holder.pid && is_theirs(inquiry, call->holder.cgroup, call->holder.app))
			vote(votes, view_sees_holder(view, &call->holder) ? call->holder.pid : 0,
			     NULL, cause_ns[CAUSE_LOCK]);
		return;
	}

	struct usage_figures figures = { .of = { [USAGE_TIME] = record->duration_ns,
						 [USAGE_BLOCKED] = record->duration_ns -
								   cause_ns[CAUSE_CPU] } };
	bool is_shown = view_sees(view, call);

	if (is_theirs(inquiry, call->cgroup, call->app))
		vote(votes, is_shown ? call->pid : 0, is_shown ? call->path : NULL,
		     weight_of(inquiry, cause_ns, &figures));
}

static struct principal ask_single_calls(const struct inquiry *inquiry)
{
	const struct recording *recording = finding_recording(inquiry->finding);
	const struct stuck_list *stuck = &recording->stuck_calls;
	struct votes votes = { 0 };

	for (const struct call_record *record = call_log_first(&recording->slow_calls); record;
	     record = call_log_next(record))
		count_call(inquiry, &votes, record, false);
	for (size_t i = 0; i < stuck->now_count; i++)
		count_call(inquiry, &votes, stuck->now[i], true);
	if (votes.total < inquiry->least_sampled)
		votes.total = UINT64_MAX;
	return elect(&votes, "slow");
}

static struct principal find(struct inquiry inquiry)
{
	const struct finding *finding = inquiry.finding;
	struct principal principal = { 0 };
	/* Those collectors have only the calls that are timed, and that have returned. */
	bool is_in_usage = inquiry.yardstick == BY_LOAD ||
			   (inquiry.yardstick == BY_WAITING && !finding->stuck.ongoing &&
			    finding->activity.source <= SOURCE_OTHER_CALLS);

	if (!inquiry.who.app || !who_is_known(inquiry.who))
		return principal;
	if (inquiry.yardstick == BY_CPU) {
		ask_usage(&inquiry, USAGE_OF_PROCESSES, &principal);
		return principal;
	}
	if (is_in_usage && ask_usage(&inquiry, USAGE_OF_FILES, &principal))
		return principal;
	principal = ask_single_calls(&inquiry);
	if (is_in_usage && !principal.named_from)
		ask_usage(&inquiry, USAGE_OF_PROCESSES, &principal);
	return principal;
}

static struct principal of_waiter(const struct finding *finding, const struct waiter *waiter)
{
	if (waiter - finding->waiters >= WAITERS_LOOKED_UP || finding->cause >= CAUSE_COUNT ||
	    finding->episode.symptom == SYMPTOM_ERRORS)
		return (struct principal){ 0 };
	return find(
		(struct inquiry){ finding, waiter->who, waiter->activity->fsid, BY_WAITING,
				  (uint64_t)(LEAST_SAMPLED_SHARE * (double)waiter->waited_ns) });
}

static struct principal of_load(const struct finding *finding, const struct load *load)
{
	enum yardstick yardstick = load->resource == RESOURCE_CPU    ? BY_CPU
				   : load->resource == RESOURCE_LOCK ? BY_HOLDING
								     : BY_LOAD;
	/* A stray slow call says nothing of where a load went: they must fill a tenth of the time.
	 */
	int64_t least =
		yardstick == BY_LOAD ? (finding->span.end_ns - finding->span.start_ns) / 10 : 0;

	return find((struct inquiry){ finding, load->who, load->fsid, yardstick, (uint64_t)least });
}

static void put(struct buffer *out, struct principal principal)
{
	json_put_u64_if(out, "pid", principal.pid, principal.pid);
	json_put_text(out, "path", principal.path);
	json_put_text(out, "named_from", principal.named_from);
	free(principal.path);
}

void put_waiters_principal(struct buffer *out, const struct finding *finding,
			   const struct waiter *waiter)
{
	put(out, of_waiter(finding, waiter));
}

void put_loads_principal(struct buffer *out, const struct finding *finding, const struct load *load)
{
	put(out, of_load(finding, load));
}

static void say_principal(struct prose *prose, const char *heading, struct who who,
			  struct principal principal)
{
	if (!principal.named_from)
		return;
	say(prose, "%s: %s", heading, who.app);
	if (principal.pid)
		say(prose, ", mostly pid %u", principal.pid);
	if (principal.path)
		say(prose, ", %son %s", principal.pid ? "" : "mostly ", principal.path);
	if (same_text(principal.named_from, "slow"))
		say(prose, ", going by the slow calls");
	end_sentence(prose);
	free(principal.path);
}

void say_principals(struct prose *prose, const struct finding *finding)
{
	const struct verdict *verdict = &finding->verdict;
	const struct load_list *blamed =
		verdict->holders.count ? &verdict->holders : &verdict->neighbours;

	if (finding->waiter_count)
		say_principal(prose, "Victim", finding->waiters->who,
			      of_waiter(finding, finding->waiters));
	if (blamed->count)
		say_principal(prose, "Culprit", blamed->loads->who,
			      of_load(finding, blamed->loads));
}
