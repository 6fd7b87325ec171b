/* SPDX-License-Identifier: MIT */
/* Counts a wait, and tells the daemon of a long one. */
#ifndef IOLENS_BPF_WAIT_REPORT_H
#define IOLENS_BPF_WAIT_REPORT_H

#include "bpf/report.h"
#include "bpf/rows.h"
#include "bpf/usage_notes.h"

/* Apart from the slow calls' ring and budgets, so that a storm of waits costs them nothing. */
RING(wait_ring, 256 * 1024);

/* An io_uring worker's sleeps are in fs.async, and the daemon sleeps only to attach its hooks. */
static __always_inline bool has_own_waits(struct task_struct *task)
{
	return !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) && task->tgid != shared.own_pid;
}

static __always_inline struct wait_call_kind kind_of_wait_call(__u64 call)
{
	barrier_var(call);
	return call < WAIT_CALL_COUNT ? shared.wait_calls[call]
				      : (struct wait_call_kind){ SUBJECT_NONE, OP_COUNT };
}

/* Of a sleep that began under an I/O limit, the part after the limit had let the request go. */
static __always_inline __u64 time_at_disk(__u64 since_release, __u64 queued, __u64 away)
{
	if (since_release > away)
		since_release = away;
	return since_release > queued ? since_release - queued : 0;
}

/* `task` is NULL for the running one. */
static __always_inline void count_wait(struct task_struct *task, __u32 fs, __u32 call, __u32 cause,
				       __u64 ns)
{
	struct row_key key = { .what = ROW_WHAT(COLLECTOR_WAITS, 0, WAIT_DETAIL(call, cause), fs) |
				       ROW_ON_FILESYSTEM };

	if (!ns)
		return;
	if (shared.waits_attributed && task)
		who_read(&key.who, task);
	else if (shared.waits_attributed)
		who_read_running(&key.who);
	row_add(&key, bucket_of(ns), 0, ns);
	if (shared.usage_wanted & WANTS_PROCESSES)
		usage_send_wait(task ? address_of(task) : bpf_get_current_task(), fs, cause, ns);
}

/* Over its budget, a filesystem still reports a call that is much worse than all before it. */
static __always_inline bool budget_allows(struct slow_budget *budget, __u64 now, __u64 duration)
{
	if (budget->second != now >> 30)
		*budget = (struct slow_budget){ .second = now >> 30 };
	if (budget->sent >= SLOW_CALLS_PER_SECOND &&
	    duration <= budget->worst_ns + budget->worst_ns / 4)
		return false;
	budget->sent++;
	if (duration > budget->worst_ns)
		budget->worst_ns = duration;
	return true;
}

/* A report about the running task, or NULL if it was not blocked for long or there is no room. */
static __always_inline struct slow_report *slow_wait_begin(__u32 fs, __u32 call, __u64 end_ns,
							   __u64 blocked)
{
	__u32 op = kind_of_wait_call(call).op;

	if (!blocked || blocked < shared.slow_ns[LOW_BITS(op, OP_BITS)])
		return NULL;
	if (!budget_allows(&shared.wait_budgets[fs % SLOW_BUDGETS], end_ns, blocked)) {
		count_loss(LOSS_OF_SLOW, LOSS_RATE_LIMIT);
		return NULL;
	}
	struct slow_report *report = bpf_ringbuf_reserve(&wait_ring, sizeof(*report), 0);

	if (!report) {
		count_loss(LOSS_OF_SLOW, LOSS_RING_FULL);
		return NULL;
	}
	report_identity(&report->call, bpf_get_current_task_btf());
	report->end_ns = end_ns;
	report->result = 0;
	report->io = IO_NONE;
	report->call.fs = fs;
	report->call.op = op;
	report->call.wait_call = call;
	return report;
}

static __always_inline void slow_wait_set_times(struct slow_report *report, const __u64 *cause_ns,
						__s64 duration)
{
	for (int cause = CAUSE_CPU + 1; cause < CAUSE_COUNT; cause++) {
		report->cause_ns[cause] = cause_ns[cause];
		duration -= cause_ns[cause];
	}
	report->cause_ns[CAUSE_CPU] = duration > 0 ? duration : 0;
}

static __always_inline void slow_wait_send(struct slow_report *report)
{
	bpf_ringbuf_submit(report, wake_when_filling(&wait_ring));
}

#endif
