// SPDX-License-Identifier: MIT
/* The methods about the daemon and its collectors: `status`, `enable` and `disable`. */
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "daemon/collectors/self.h"
#include "daemon/collectors/collectors.h"
#include "daemon/runtime/ticker.h"
#include "daemon/server/connections.h"
#include "proto/json.h"
#include "proto/label.h"
#include "proto/memory.h"

#define PROTOCOL_VERSION 1
#define LONGEST_SWITCH_SECONDS (366 * 24 * 3600)

static const char *const state_names[] = {
	[COLLECTOR_OFF] = "off",
	[COLLECTOR_ON] = "on",
	[COLLECTOR_UNAVAILABLE] = "unavailable",
};

static void describe_coverage(cJSON *item, const struct coverage_report *report)
{
	json_add_text(item, "subject", report->subject);
	json_add_text(item, "hooks", report->hooks);

	cJSON *measured = cJSON_AddArrayToObject(item, "measured");
	cJSON *unmeasured = cJSON_AddArrayToObject(item, "unmeasured");

	for (size_t i = 0; i < report->item_count; i++) {
		struct coverage coverage = report->items[i].coverage;

		if (coverage.level == MEASURED) {
			json_append_text(measured, report->items[i].name);
		} else if (coverage.level != NOT_APPLICABLE) {
			cJSON *gap = json_append_object(unmeasured);

			json_add_text(gap, "name", report->items[i].name);
			cJSON_AddBoolToObject(gap, "partial", coverage.level == PARTLY_MEASURED);
			json_add_text(gap, "reason", coverage.reason);
		}
	}
	json_add_text(item, "reason", report->reason);
}

static uint64_t lost_by(const char *source)
{
	const struct loss *loss;
	uint64_t total = 0;

	for (size_t i = 0; (loss = loss_at(i)); i++)
		if (strcmp(loss->source, source) == 0)
			total += loss->count;
	return total;
}

static void describe_collector(cJSON *item, enum collector_id id, struct moment now)
{
	struct collector_status status = collector_status(id);

	json_add_text(item, "name", collector_names[id]);
	json_add_text(item, "state", state_names[status.state]);
	json_add_text(item, "hooks", status.hooks);
	cJSON_AddBoolToObject(item, "attribution", status.attribution);
	json_add_text(item, "reason", status.reason);
	json_add_moment(item, "until", status.until_ns, now);
	json_add_u64(item, "lost", lost_by(collector_names[id]));

	cJSON *coverage = cJSON_AddArrayToObject(item, "coverage");

	for (size_t i = 0;; i++) {
		struct coverage_report report = { 0 };

		if (!collector_report(id, i, &report))
			break;
		describe_coverage(json_append_object(coverage), &report);
	}
}

static void add_identity(cJSON *result, const struct request *request)
{
	uint64_t start_ns = ticker_counts().start_ns;
	struct utsname system = { 0 };
	char label[LABEL_SIZE(sizeof(system.nodename))];

	uname(&system);
	json_add_u64(result, "protocol", PROTOCOL_VERSION);
	json_add_text(result, "version", IOLENS_VERSION);
	json_add_text(result, "instance", request->instance);
	label_escape(label, system.nodename);
	json_add_text(result, "host", label);
	label_escape(label, system.release);
	json_add_text(result, "kernel", label);
	json_add_u64(result, "pid", (uint64_t)getpid());
	json_add_time(result, "time", request->now.unix_seconds);
	json_add_moment(result, "started", start_ns, request->now);

	uint64_t uptime_ms = (request->now.mono_ns - start_ns) / NS_PER_MS;

	cJSON_AddNumberToObject(result, "uptime", (double)uptime_ms / 1000);
}

static void add_losses(cJSON *list)
{
	const struct loss *loss;

	for (size_t i = 0; (loss = loss_at(i)); i++) {
		cJSON *item = json_append_object(list);

		json_add_text(item, "collector", loss->source);
		json_add_text(item, "reason", loss->reason);
		json_add_u64(item, "count", loss->count);
	}
}

static void add_cost(cJSON *cost, const struct request *request)
{
	struct own_cost own = own_cost();

	json_add_u64(cost, "cpu", own.cpu_ns);
	json_add_u64(cost, "memory", own.memory_bytes);
	json_add_u64(cost, "map_memory", own.map_bytes);
	json_add_u64(cost, "history", store_bytes(request->store));
	json_add_u64(cost, "history_budget", request->config->history_bytes);
	json_add_u64(cost, "series", store_series_count(request->store));
	json_add_u64(cost, "clients", connection_count());
	json_add_u64(cost, "ticks", ticker_counts().ticks);
	json_add_u64(cost, "late_ticks", ticker_counts().late_ticks);
}

static int status(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	cJSON *result = cJSON_CreateObject();

	add_identity(result, request);
	json_add_text(result, "mount_events", mount_event_hooks());

	cJSON *causes = cJSON_AddArrayToObject(result, "causes");
	cJSON *collectors = cJSON_AddArrayToObject(result, "collectors");

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (cause_is_told_apart(cause))
			json_append_text(causes, cause_names[cause]);
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		describe_collector(json_append_object(collectors), id, request->now);
	add_losses(cJSON_AddArrayToObject(result, "lost"));
	add_cost(cJSON_AddObjectToObject(result, "cost"), request);
	reply->result = result;
	return 0;
}

/* A script starts its work on this answer, so the hooks must be in place by then. */
static int answer_when_attached(void *id, cJSON **result, struct rpc_error *error)
{
	if (collectors_are_busy())
		return 1;
	*result = cJSON_CreateObject();
	describe_collector(*result, *(enum collector_id *)id, moment_now());
	return 0;
}

static int switch_collector(const struct request *request, bool on, struct reply *reply,
			    struct rpc_error *error)
{
	const char *name = json_text(request->params, "collector");
	bool timed = json_field(request->params, "for");
	double seconds = json_number(request->params, "for");
	enum collector_id id = 0;

	if (request->uid != 0)
		return rpc_fail(error, RPC_PERMISSION,
				"only root may %s a collector; run it again with sudo",
				on ? "enable" : "disable");
	if (!name)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"collector\" must be a collector's name, such as \"dcache\"");
	while (id < COLLECTOR_COUNT && strcmp(collector_names[id], name) != 0)
		id++;
	if (id == COLLECTOR_COUNT)
		return rpc_fail_unknown(error, RPC_INVALID_PARAMS, "collector", name,
					collector_names);
	if (id == COLLECTOR_SELF && (!on || timed))
		return rpc_fail(error, RPC_INVALID_PARAMS, SELF_STAYS_ON "; name another");
	if (timed && !(seconds >= 0.001 && seconds <= LONGEST_SWITCH_SECONDS))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"\"for\" must be a number of seconds, from 0.001 up to a year; "
				"leave it out to make the change last");
	collector_switch(id, on, timed ? (uint64_t)(seconds * NS_PER_SECOND) : 0);

	enum collector_id *switched = xcalloc(1, sizeof(*switched));

	*switched = id;
	reply->job = (struct job){ switched, answer_when_attached, free };
	return 0;
}

static int enable(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	return switch_collector(request, true, reply, error);
}

static int disable(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	return switch_collector(request, false, reply, error);
}

static const char *const switch_params[] = { "collector", "for", NULL };

const struct method status_method = {
	.name = "status",
	.params = (const char *const[]){ NULL },
	.call = status,
};

const struct method enable_method = {
	.name = "enable",
	.params = switch_params,
	.has_effect = true,
	.call = enable,
};

const struct method disable_method = {
	.name = "disable",
	.params = switch_params,
	.has_effect = true,
	.call = disable,
};
