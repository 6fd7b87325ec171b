// SPDX-License-Identifier: MIT
/* The method `status`: the daemon and its collectors. */
#include <stdlib.h>

#include "daemon/answers/recorders_json.h"
#include "daemon/answers/status.h"

#include "proto/memory.h"

#define PROTOCOL_VERSION 1

static const char *const state_names[] = {
	[COLLECTOR_OFF] = "off",
	[COLLECTOR_ON] = "on",
	[COLLECTOR_UNAVAILABLE] = "unavailable",
};

/* An operation or a metric. */
struct item {
	const char *name;
	struct coverage coverage;
};

/* Of one filesystem type, or of a collector as a whole. Releases the items. */
static void put_coverage(struct buffer *out, const char *subject, const char *hooks,
			 struct buffer *items, const char *reason)
{
	json_open_object(out, NULL);
	json_put_text(out, "subject", subject);
	json_put_text(out, "hooks", hooks);
	json_open_list(out, "measured");
	BUFFER_FOR_EACH (const struct item, item, items)
		if (item->coverage.level == MEASURED)
			json_put_text(out, NULL, item->name);
	json_close_list(out);
	json_open_list(out, "unmeasured");
	BUFFER_FOR_EACH (const struct item, item, items) {
		if (item->coverage.level == MEASURED || item->coverage.level == NOT_APPLICABLE)
			continue;
		json_open_object(out, NULL);
		json_put_text(out, "name", item->name);
		json_put_bool(out, "partial", item->coverage.level == PARTLY_MEASURED);
		json_put_text(out, "reason", item->coverage.reason);
		json_close_object(out);
	}
	json_close_list(out);
	json_put_text(out, "reason", reason);
	json_close_object(out);
	buffer_release(items);
}

static void put_coverage_by_type(struct buffer *out, const struct recording *recording)
{
	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++) {
		const struct fs_type_status *status = &recording->status.fs_types[type];
		struct buffer items = { 0 };

		for (enum fs_op op = 0; status->method && status->mounted && op < OP_COUNT; op++)
			*BUFFER_PUSH(&items, struct item) =
				(struct item){ fs_op_names[op], status->ops[op] };
		put_coverage(out, fs_type_names[type],
			     status->method ? hook_method_names[status->method] : NULL, &items,
			     status->remark);
	}
}

static void put_coverage_by_metric(struct buffer *out, const struct recording *recording,
				   enum collector_id id)
{
	struct buffer items = { 0 };

	for (const struct metric *const *metric = recording->catalogue; *metric; metric++)
		if ((*metric)->collector == id)
			*BUFFER_PUSH(&items, struct item) = (struct item){
				(*metric)->name,
				coverage_during(recording, *metric, (struct coverage_subject){ 0 },
						period_present()),
			};
	put_coverage(out, collector_names[id], recording->status.collectors[id].hooks, &items,
		     NULL);
}

void status_put_collector(struct buffer *out, const struct recording *recording,
			  enum collector_id id, struct moment now)
{
	const struct collector_status *status = &recording->status.collectors[id];

	json_open_object(out, NULL);
	json_put_text(out, "name", collector_names[id]);
	json_put_text(out, "state", state_names[status->state]);
	json_put_text(out, "hooks", status->hooks);
	json_put_bool(out, "attribution", status->attribution);
	json_put_text(out, "reason", coverage_of_collector(recording, id, period_present()).reason);
	json_put_moment(out, "until", status->until_ns, now);
	json_put_u64(out, "lost", losses_of(&recording->losses, collector_names[id]));
	json_open_list(out, "coverage");
	if (status->state == COLLECTOR_ON && id == COLLECTOR_FS)
		put_coverage_by_type(out, recording);
	else if (status->state == COLLECTOR_ON)
		put_coverage_by_metric(out, recording, id);
	json_close_list(out);
	json_close_object(out);
}

static void put_origin(struct buffer *out, const struct origin *origin, struct moment now)
{
	json_put_u64(out, "protocol", PROTOCOL_VERSION);
	json_put_text(out, "version", origin->version);
	json_put_text(out, "instance", origin->instance);
	json_put_text(out, "host", origin->host);
	json_put_text(out, "kernel", origin->kernel);
	json_put_u64(out, "pid", origin->pid);
	json_put_time(out, "time", now.unix_seconds);
	json_put_moment(out, "started", origin->start_ns, now);
	json_put_rounded(out, "uptime", (double)(now.mono_ns - origin->start_ns) / 1e9);
}

static void put_losses(struct buffer *out, const struct losses *losses)
{
	json_open_list(out, "lost");
	BUFFER_FOR_EACH (const struct loss, loss, &losses->all) {
		json_open_object(out, NULL);
		json_put_text(out, "collector", loss->source);
		json_put_text(out, "reason", loss->reason);
		json_put_u64(out, "count", loss->count);
		json_close_object(out);
	}
	json_close_list(out);
}

static void put_cost(struct buffer *out, const struct recording *recording)
{
	const struct own_cost *cost = &recording->status.cost;

	json_open_object(out, "cost");
	json_put_u64(out, "cpu", cost->cpu_ns);
	json_put_u64(out, "memory", cost->memory_bytes);
	json_put_u64(out, "map_memory", cost->map_bytes);
	json_put_u64(out, "history", store_bytes(recording->store));
	json_put_u64(out, "history_budget", store_budget(recording->store));
	json_put_u64(out, "series", store_series_count(recording->store));
	json_put_u64(out, "clients", cost->clients);
	json_put_u64(out, "ticks", cost->ticks);
	json_put_u64(out, "late_ticks", cost->late_ticks);
	json_put_u64_if(out, "longest_turn", cost->longest_turn_ns, cost->longest_turn_ns);
	json_put_u64_if(out, "longest_turn_cpu", cost->longest_turn_cpu_ns,
			cost->longest_turn_cpu_ns);
	json_put_u64(out, "lost_log_lines", cost->lost_log_lines);
	json_put_bool(out, "locked", cost->is_locked);
	json_close_object(out);
}

static void put_gap(struct buffer *out, const char *what, const char *reason)
{
	char *sentence =
		reason ? xasprintf("%s are not measured, because %s.", what, reason) : NULL;

	if (sentence)
		json_put_text(out, NULL, sentence);
	free(sentence);
}

static void put_advice(struct buffer *out, const struct status *status)
{
	json_open_list(out, "advice");
	put_gap(out, "Cgroups, units, pods and containers", status->no_cgroups);
	put_gap(out, "The names of new pods", status->unlisted_pods);
	put_gap(out, "The names of cgroups that last under a second", status->late_cgroups);
	if (status->collectors[COLLECTOR_WAITS].state == COLLECTOR_ON &&
	    same_text(status->collectors[COLLECTOR_FS].hooks, hook_method_names[HOOKS_SYSCALL]))
		json_put_text(out, NULL,
			      "Without function hooks, every system call on this host pays for the "
			      "fs collector. If it is a busy one, use the light mode: `iolens "
			      "disable fs`, or `enabled = no` under [fs]. The waits collector "
			      "still says who waited, for what and where.");
	json_close_list(out);
}

static int call(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	const struct recording *recording = request->recording;
	struct buffer *out = &reply->result;

	json_open_object(out, NULL);
	put_origin(out, &recording->origin, request->now);
	json_put_moment(out, "history_start", store_oldest_ns(recording->store), request->now);
	json_put_text(out, "mount_events", recording->status.mount_events);
	json_open_list(out, "causes");
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (recording->status.tells_apart[cause])
			json_put_text(out, NULL, cause_names[cause]);
	json_close_list(out);
	json_open_list(out, "collectors");
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		status_put_collector(out, recording, id, request->now);
	json_close_list(out);
	put_advice(out, &recording->status);
	put_losses(out, &recording->losses);
	put_cost(out, recording);
	json_put_recorders(out, &recording->recorders, request->now);
	json_close_object(out);
	return 0;
}

const struct method status_method = {
	.name = "status",
	.params = (const char *const[]){ NULL },
	.call = call,
};
