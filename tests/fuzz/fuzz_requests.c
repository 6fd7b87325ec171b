// SPDX-License-Identifier: MIT
/*
 * A client's bytes, through framing, every method and the query engine: each line that comes back
 * is valid JSON. The real catalogue answers from made-up history; no collector runs.
 */
#include <sys/socket.h>

#include "daemon/config/config.h"
#include "daemon/runtime/switch_order.h"
#include "daemon/server/session.h"
#include "proto/clock.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/host.h"

#define HISTORY_SECONDS 25
#define PIECE_BYTES 97

static int read_switch(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	struct switch_order order;

	json_put_null(&reply->result, NULL);
	return switch_order_parse(&order, request, json_field(request->params, "for"), error);
}

static const struct method enable = { "enable", switch_params, true, read_switch };
static const struct method disable = { "disable", switch_params, true, read_switch };

static struct service service = {
	.methods = (const struct method *const[]){ READING_METHODS, &subscribe_method,
						   &unsubscribe_method, &stream_method, &enable,
						   &disable, NULL },
	.topics = (const struct topic *const[]){ READING_TOPICS, NULL },
};
static int sockets[2];

static void record_any(const struct metric *metric, uint32_t fsid, uint64_t value)
{
	struct series_key key = { metric, fsid, "/system.slice/db.service", .app = "db \"1\"" };

	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		key.labels[i] = metric->labels[i].values ? metric->labels[i].values[0].name : "sda";
	if (metric->kind != METRIC_RATIO)
		record(key, value);
}

/* It ends now, since a session reads the real clock. */
static void make_history(void)
{
	host_start_at(monotonic_ns() - HISTORY_SECONDS * NS_PER_SECOND, MIB);
	host.rename_unseen = true;

	struct filesystem *fs = host_mount("/data", "ext4", FS_EXT4);
	struct call_identity call = {
		.fsid = fs->fsid, .path = "/data/f", .cgroup = "/", .app = "db"
	};

	put_on_disk(fs, 0);
	for (uint64_t second = 1; second <= HISTORY_SECONDS; second++) {
		for (const struct metric *const *metric = host.recording->catalogue; *metric;
		     metric++)
			record_any(*metric, fs->fsid, second * second * NS_PER_MS);
		host_switch(COLLECTOR_SCHED, second % 4);
		host_ticks(1);
	}
	recording_add_mount_event(host.recording, fs, fs->mount, true, fs->seen_ns);
	recording_add_slow_call(host.recording,
				&(struct call_record){ .call = call,
						       .end_ns = host.now.mono_ns,
						       .duration_ns = NS_PER_SECOND });
	recording_set_stuck(host.recording,
			    &(struct stuck_call){ .call = call, .since_ns = fs->seen_ns }, 1, false,
			    host.now.mono_ns);
}

static void set_up(void)
{
	struct config *config = config_defaults();

	service.limits = config->limits;
	config_free(config);
	/* Low, so that short inputs reach them. */
	service.limits.max_request_bytes = 1024;
	service.limits.max_reply_bytes = 32768;
	service.limits.max_batch = 8;
	make_history();
	service.recording = host.recording;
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
	struct session session;
	struct inbox replies = { 0 };

	if (!service.recording)
		set_up();
	session_init(&session, &service, size % 2);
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
