// SPDX-License-Identifier: MIT
/* Slow and stuck calls, with only what the caller may see of them. */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/export/export.h"
#include "daemon/recording/call_shares.h"

static void put_call(struct buffer *out, const char *kind, const struct call_view *view,
		     const struct call_record *record)
{
	const struct call_identity *call = &record->call;
	bool shown = view_sees(view, call);
	bool holder_shown = view_sees_holder(view, &call->holder);
	uint64_t secret = view->recording->origin.secret;

	export_open_record(out, kind);
	members_put(out, call_members, record,
		    (shown ? 0 : OF_CALLER) | (holder_shown ? 0 : OF_HOLDER));
	if (!shown)
		json_put_bool(out, "redacted", true);
	if (call->holder.pid && !holder_shown)
		json_put_bool(out, "holder_redacted", true);
	json_put_u64(out, "task", (uint32_t)hash_mix(hash_mix(secret, call->tid), ~secret));
	json_close_object(out);
}

void export_present(struct buffer *out, const struct call_view *view)
{
	const struct recording *recording = view->recording;
	const struct stuck_list *stuck = &recording->stuck_calls;

	export_open_record(out, "present");
	json_put_u64(out, "tick_ns", recording->last_tick_ns);
	members_put(out, cost_members, &recording->status.cost, 0);
	json_put_bool(out, "stuck_truncated", stuck->truncated);
	json_put_u64(out, "first_truncated_ns", stuck->first_truncated_ns);
	json_put_u64(out, "last_truncated_ns", stuck->last_truncated_ns);
	json_open_list(out, "lost");
	BUFFER_FOR_EACH (const struct loss, loss, &recording->losses.all) {
		json_open_object(out, NULL);
		members_put(out, loss_members, loss, 0);
		json_close_object(out);
	}
	json_close_list(out);
	json_close_object(out);
	for (size_t i = 0; i < stuck->now_count; i++)
		put_call(out, "stuck", view, stuck->now[i]);
}

/* Returns the latest end that a call of the period can have that is missing, or 0. */
static uint64_t put_log(struct buffer *out, const char *kind, const struct call_view *view,
			const struct call_log *log, struct period period, size_t most)
{
	uint64_t missing_ns = call_log_is_thinned(log, period.start_ns)
				      ? MIN(log->complete_after_ns, (uint64_t)period.end_ns)
				      : 0;
	struct buffer found = { 0 };

	for (const struct call_record *call = call_log_first(log); call; call = call_log_next(call))
		if ((int64_t)call->end_ns > period.start_ns &&
		    (int64_t)call->end_ns <= period.end_ns)
			*BUFFER_PUSH(&found, const struct call_record *) = call;

	const struct call_record **calls = BUFFER_ITEMS(&found, const struct call_record *);
	size_t count = BUFFER_COUNT(&found, const struct call_record *);

	if (count > most)
		calls_share_past(calls, count);
	for (size_t i = count; i--;)
		if (i < most)
			put_call(out, kind, view, calls[i]);
		else
			missing_ns = MAX(missing_ns, calls[i]->end_ns);
	buffer_release(&found);
	return missing_ns;
}

void export_calls(struct buffer *out, const struct call_view *view, struct period period,
		  size_t most)
{
	const struct recording *recording = view->recording;
	uint64_t slow_ns = put_log(out, "slow", view, &recording->slow_calls, period, most);
	uint64_t stuck_ns =
		put_log(out, "stuck", view, &recording->stuck_calls.ended, period, SIZE_MAX);

	export_open_record(out, "calls");
	json_put_u64(out, "start_ns", MAX(period.start_ns, 0));
	json_put_u64(out, "end_ns", period.end_ns);
	json_put_u64(out, "slow_complete_after_ns", slow_ns);
	json_put_u64(out, "stuck_complete_after_ns", stuck_ns);
	json_close_object(out);
}
