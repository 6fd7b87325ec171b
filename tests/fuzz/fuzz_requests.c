// SPDX-License-Identifier: MIT
/*
 * A client's bytes, through framing, every method and the query engine: each line that comes back
 * is valid JSON. The real catalogue answers from made-up history; no collector runs.
 */
#include <sys/socket.h>

#include "proto/buckets.h"
#include "daemon/collectors/collectors.h"
#include "daemon/recording/events.h"
#include "daemon/server/session.h"
#include "proto/label.h"
#include "tests/fuzz/fuzz.h"

#define HISTORY_SECONDS 25
#define PIECE_BYTES 97

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
struct coverage __wrap_metric_coverage(const struct metric *metric,
				       struct coverage_subject subject);
struct collector_status __wrap_collector_status(enum collector_id id);
void __wrap_collector_switch(enum collector_id id, bool on, uint64_t for_ns);
void __wrap_mount_watch_catch_up(void);

struct coverage __wrap_metric_coverage(const struct metric *metric, struct coverage_subject subject)
{
	if (subject.value && strcmp(subject.value, "rename") == 0)
		return (struct coverage){ NOT_MEASURED, "no hook sees it" };
	return (struct coverage){ MEASURED, NULL };
}

struct collector_status __wrap_collector_status(enum collector_id id)
{
	return (struct collector_status){ .state = COLLECTOR_ON, .attribution = true };
}

void __wrap_collector_switch(enum collector_id id, bool on, uint64_t for_ns)
{
}

void __wrap_mount_watch_catch_up(void)
{
}
/* NOLINTEND(bugprone-reserved-identifier) */

static struct service service;
static int sockets[2];

static void record(const struct metric *metric, uint32_t fsid, uint64_t value)
{
	struct bucket_count bucket = { bucket_of(value), 1 };
	struct series_key key = {
		.metric = metric,
		.fsid = metric->by_filesystem ? fsid : 0,
		.cgroup = metric->who != WHO_NONE ? "/system.slice/db.service" : NULL,
		.app = metric->who == WHO_CGROUP_AND_APP ? "db \"1\"" : NULL,
	};

	for (size_t i = 0; i < METRIC_OWN_LABELS && metric->labels[i].name; i++)
		key.labels[i] = metric->labels[i].values ? metric->labels[i].values[0].name : "sda";
	if (metric->kind == METRIC_HISTOGRAM)
		store_add_histogram(service.store, &key, value, &bucket, 1);
	else if (metric->kind == METRIC_COUNTER)
		store_add_counter(service.store, &key, value);
	else if (metric->kind == METRIC_GAUGE)
		store_set_gauge(service.store, &key, value);
}

static void make_history(void)
{
	uint64_t now_ns = monotonic_ns() - HISTORY_SECONDS * NS_PER_SECOND;
	struct filesystem *fs = filesystem_add("/data", "ext4", "/dev/sda1", 1, now_ns);
	struct call_identity call = {
		.fsid = fs->fsid, .path = "/data/f", .cgroup = "/", .app = "db"
	};

	fs->type = FS_EXT4;
	fs->monitored_ns = now_ns;
	service.store = store_new(now_ns, service.config->history_bytes);
	for (uint64_t second = 1; second <= HISTORY_SECONDS; second++) {
		for (size_t i = 0; metric_at(i); i++)
			record(metric_at(i), fs->fsid, second * second * NS_PER_MS);
		now_ns += NS_PER_SECOND;
		store_commit(service.store, now_ns, (1U << COLLECTOR_COUNT) - 1);
	}
	slow_log_add(&(struct slow_call){
		.call = call, .end_ns = now_ns, .duration_ns = NS_PER_SECOND });
	stuck_list_update(&(struct stuck_call){ .call = call, .since_ns = fs->seen_ns }, 1, false,
			  now_ns);
}

static void set_up(void)
{
	struct config *config = config_defaults();

	/* Low, so that short inputs reach them. */
	config->max_request_bytes = 1024;
	config->max_reply_bytes = 32768;
	config->max_batch = 8;
	service.config = config;
	make_history();
	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets) == 0);
}

static void check_replies(struct session *session, struct inbox *replies)
{
	char bytes[4096];

	while (session->outbox.bytes) {
		REQUIRE(outbox_send(&session->outbox, sockets[0]) > 0);
		for (ssize_t count; (count = recv(sockets[1], bytes, sizeof(bytes), 0)) > 0;)
			inbox_add(replies, bytes, (size_t)count);
	}
	while (inbox_has_line(replies, INT32_MAX)) {
		struct line line = inbox_take_line(replies, INT32_MAX);
		char *text = text_from((const uint8_t *)line.text, line.length);
		cJSON *reply = json_parse_exact(text, line.length);

		REQUIRE(reply && utf8_valid_length(text) == line.length);
		cJSON_Delete(reply);
		free(text);
	}
	inbox_shrink(replies);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct session session = { .service = &service, .uid = size % 2 };
	struct inbox replies = { 0 };

	if (!service.config)
		set_up();
	for (size_t offset = 0; offset < size; offset += PIECE_BYTES) {
		session.inbox.ended = size - offset <= PIECE_BYTES;
		inbox_add(&session.inbox, (const char *)data + offset,
			  session.inbox.ended ? size - offset : PIECE_BYTES);
		while (session_has_work(&session))
			session_step(&session);
		check_replies(&session, &replies);
	}
	REQUIRE(!replies.bytes);
	session_clear(&session);
	return 0;
}
