// SPDX-License-Identifier: MIT
/* `serve`: the daemon's protocol on the standard input, answered from files. */
#include <errno.h>
#include <getopt.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/helper/commands.h"
#include "daemon/helper/shelf.h"
#include "daemon/helper/verdicts.h"
#include "daemon/server/session.h"
#include "proto/log.h"

static struct shelf shelf;

static int call_verdicts(const struct request *request, struct reply *reply,
			 struct rpc_error *error)
{
	return verdicts_put(shelf.source, request->params, &reply->result, error);
}

static const struct method verdicts_method = {
	.name = "verdicts",
	.params = (const char *const[]){ "window", "start", "end", NULL },
	.call = call_verdicts,
};

static int prepare(const struct method *method, struct request *request, struct rpc_error *error)
{
	return method == &verdicts_method ? 0 : shelf_prepare(&shelf, method, request, error);
}

static int call_status(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	if (status_method.call(request, reply, error))
		return -1;
	/* One more member, in place of the closing brace. */
	reply->result.length--;
	shelf_put_status(&shelf, &reply->result);
	json_close_object(&reply->result);
	return 0;
}

static const struct method replay_status_method = {
	.name = "status",
	.params = (const char *const[]){ NULL },
	.call = call_status,
};

static int refuse_to_follow(const struct request *request, struct reply *reply,
			    struct rpc_error *error)
{
	return rpc_fail(error, RPC_INVALID_PARAMS,
			"a recording has ended, so there is nothing to follow; ask about a span");
}

static const struct method replay_subscribe_method = {
	.name = "subscribe",
	.call = refuse_to_follow,
};

/* The first method of a name is the one that is called. */
static const struct service service = {
	.limits = { .max_batch = 64,
		    .max_nesting = 32,
		    .max_request_bytes = 16 << 20,
		    .max_reply_bytes = 64 << 20 },
	.methods = (const struct method *const[]){ &replay_status_method, READING_METHODS,
						   &verdicts_method, &replay_subscribe_method,
						   &stream_method, NULL },
	.topics = (const struct topic *const[]){ NULL },
	.prepare = prepare,
};

static bool send_all(struct outbox *outbox)
{
	while (outbox->bytes) {
		ssize_t sent = outbox_send(outbox, STDIN_FILENO);

		if (sent < 0 && sent != -EAGAIN && sent != -EINTR)
			return false;
		if (outbox->bytes)
			poll(&(struct pollfd){ STDIN_FILENO, .events = POLLOUT }, 1, -1);
	}
	return true;
}

static void converse(void)
{
	struct session session;
	char bytes[4096];

	/* Whoever can read the files may see all that is in them. */
	session_init(&session, &service, 0);
	while (!session.inbox.ended) {
		poll(&(struct pollfd){ STDIN_FILENO, .events = POLLIN }, 1, -1);

		ssize_t got = recv(STDIN_FILENO, bytes, sizeof(bytes), MSG_DONTWAIT);

		if (got > 0)
			inbox_add(&session.inbox, bytes, got);
		else
			session.inbox.ended = !got || (errno != EINTR && errno != EAGAIN);
		while (session_has_work(&session))
			session_step(&session);
		if (!send_all(&session.outbox))
			break;
	}
	session_clear(&session);
}

int serve_main(int argc, char **argv)
{
	static const struct option options[] = { { "socket", required_argument, NULL, 'S' },
						 { 0 } };
	const char *socket_path = NULL;
	char *problem = NULL;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) == 'S')
		socket_path = optarg;
	if (option != -1 || optind + 1 != argc) {
		log_error("usage: iolens-archive serve FILE|DIR [--socket PATH]");
		return EXIT_USAGE;
	}
	if (shelf_open(&shelf, argv[optind], socket_path, &problem))
		log_error("%s", problem);
	else
		converse();
	shelf_close(&shelf);

	int status = problem ? EXIT_FAILURE : EXIT_SUCCESS;

	free(problem);
	return status;
}
