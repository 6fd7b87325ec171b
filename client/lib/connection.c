// SPDX-License-Identifier: MIT
#include "client/lib/connection.h"

#include "client/lib/helper.h"
#include "proto/json_writer.h"
#include "proto/memory.h"
#include "proto/units.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define READ_SIZE 16384
/* A fast sender could otherwise fill all the room in one call, far past the limits below. */
#define LONGEST_READ (1U << 20)
/* The most that max_reply can be, or that is taken as a stream, and room for a reply's id. */
#define LONGEST_REPLY ((1U << 30) + READ_SIZE)
/* A longer line is read on only if it opens as iolensd's do. */
#define LONGEST_FOREIGN_LINE (64U << 10)
#define REPLY_OPENING "{\"jsonrpc\":"
/* A buffer that one large reply made is not kept by a client that runs for months. */
#define MOST_ROOM_KEPT (1U << 20)
#define NO_DEADLINE INT64_MAX

struct connection {
	char *path; /* of the daemon's socket, or of the files */
	bool is_to_files;
	char *socket_path; /* for the helper, or NULL */
	struct helper helper;
	int timeout_ms;
	int fd;
	bool streams; /* the daemon has lifted max_reply for this connection */
	unsigned next_id;
	char *input;
	size_t input_length, input_room;
	size_t scanned;       /* the input up to here has no newline */
	cJSON *notifications; /* those that came while a call was waiting */
};

/* The text that is still to be sent. */
struct output {
	const char *text;
	size_t length;
};

int64_t monotonic_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

struct connection *connection_new(const char *socket_path, int timeout_ms)
{
	struct connection *c = xcalloc(1, sizeof(*c));

	c->path = xstrdup(socket_path);
	c->timeout_ms = timeout_ms;
	c->fd = -1;
	c->next_id = 1;
	c->notifications = cJSON_CreateArray();
	return c;
}

void connection_set_timeout(struct connection *c, int timeout_ms)
{
	c->timeout_ms = timeout_ms;
}

struct connection *connection_to_files(const char *path, const char *socket_path, int timeout_ms)
{
	struct connection *c = connection_new(path, timeout_ms);

	c->is_to_files = true;
	c->socket_path = socket_path ? xstrdup(socket_path) : NULL;
	return c;
}

bool connection_is_open(const struct connection *c)
{
	return c->fd >= 0;
}

static void drop_input(struct connection *c, size_t length)
{
	c->input_length -= length;
	c->scanned = 0;
	if (c->input_length) {
		memmove(c->input, c->input + length, c->input_length);
	} else if (c->input_room > MOST_ROOM_KEPT) {
		free(c->input);
		c->input = NULL;
		c->input_room = 0;
	}
}

void connection_close(struct connection *c)
{
	if (c->fd >= 0)
		close(c->fd);
	c->fd = -1;
	c->streams = false;
	helper_stop(&c->helper);
	drop_input(c, c->input_length);
}

void connection_free(struct connection *c)
{
	if (!c)
		return;
	connection_close(c);
	cJSON_Delete(c->notifications);
	free(c->input);
	free(c->path);
	free(c->socket_path);
	free(c);
}

static int fail_timeout(const struct connection *c, struct failure *failure)
{
	if (c->is_to_files)
		return failure_set(
			failure, FAILURE_TIMEOUT,
			"reading %s took over %s: ask about a shorter span, or raise --timeout",
			c->path, format_duration((double)c->timeout_ms * NS_PER_MS).text);
	return failure_set(failure, FAILURE_TIMEOUT,
			   "the daemon at %s did not answer within %s: "
			   "see `systemctl status iolens`, or raise --timeout",
			   c->path, format_duration((double)c->timeout_ms * NS_PER_MS).text);
}

static int fail_closed(const struct connection *c, struct failure *failure)
{
	if (c->helper.pid)
		return helper_fail(&c->helper, failure);
	return failure_set(failure, FAILURE_NO_DAEMON,
			   "the daemon at %s closed the connection: see `journalctl -u iolens`",
			   c->path);
}

static int fail_connect(const struct connection *c, int error, struct failure *failure)
{
	switch (error) {
	case EAGAIN:
		return fail_timeout(c, failure);
	case EACCES:
	case EPERM:
		return failure_set(
			failure, FAILURE_NO_ACCESS,
			"no permission to use %s: join the group iolens "
			"(`sudo usermod -aG iolens $USER`, then log in again), or use sudo",
			c->path);
	default:
		return failure_set(failure, FAILURE_NO_DAEMON,
				   "no daemon at %s (%s): start it with `sudo systemctl start "
				   "iolens`, or name its socket with --socket",
				   c->path, strerror(error));
	}
}

static int start_helper(struct connection *c, struct failure *failure)
{
	char *path = xasprintf("%s%s", *c->path == '-' ? "./" : "", c->path);
	char *argv[] = { ARCHIVE_HELPER, "serve", path, c->socket_path ? "--socket" : NULL,
			 c->socket_path, NULL };

	c->fd = helper_start(&c->helper, argv, failure);
	free(path);
	return c->fd < 0 ? -1 : 0;
}

static int dial(struct connection *c, struct failure *failure)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	/* This bounds connect(), which waits while the daemon's backlog is full. */
	struct timeval limit = { c->timeout_ms / 1000, c->timeout_ms % 1000 * 1000L + 1 };
	size_t length = strlen(c->path);

	if (c->is_to_files)
		return start_helper(c, failure);
	if (length >= sizeof(address.sun_path))
		return fail_connect(c, ENAMETOOLONG, failure);
	memcpy(address.sun_path, c->path, length);
	c->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (c->fd < 0 || setsockopt(c->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
	    connect(c->fd, (struct sockaddr *)&address, sizeof(address)))
		return fail_connect(c, errno, failure);
	return 0;
}

static void send_some(const struct connection *c, struct output *output)
{
	if (!output->length)
		return;
	ssize_t sent = send(c->fd, output->text, output->length, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent >= 0) {
		output->text += sent;
		output->length -= (size_t)sent;
	} else if (errno != EAGAIN && errno != EINTR) {
		/* The daemon may have said why before it hung up, so reading goes on. */
		output->length = 0;
	}
}

static int fail_bad_reply(const struct connection *c, struct failure *failure)
{
	return failure_set(failure, FAILURE_BAD_REPLY,
			   "what answers at %s is not iolensd: name its socket with --socket",
			   c->path);
}

/* The input is one unfinished line. */
static bool may_become_a_reply(const struct connection *c)
{
	return c->input_length <= LONGEST_FOREIGN_LINE ||
	       (c->input_length <= LONGEST_REPLY &&
		!memcmp(c->input, REPLY_OPENING, strlen(REPLY_OPENING)));
}

static int receive_some(struct connection *c, struct failure *failure)
{
	if (!may_become_a_reply(c))
		return fail_bad_reply(c, failure);
	if (c->input_room - c->input_length < READ_SIZE) {
		c->input_room = 2 * c->input_room + READ_SIZE;
		c->input = xreallocarray(c->input, c->input_room, 1);
	}
	ssize_t length = recv(c->fd, c->input + c->input_length,
			      MIN(c->input_room - c->input_length, LONGEST_READ), MSG_DONTWAIT);

	if (length > 0)
		c->input_length += (size_t)length;
	else if (!length || (errno != EAGAIN && errno != EINTR))
		return fail_closed(c, failure);
	return 0;
}

static char *find_newline(struct connection *c)
{
	if (c->scanned == c->input_length)
		return NULL;
	char *newline = memchr(c->input + c->scanned, '\n', c->input_length - c->scanned);

	if (!newline)
		c->scanned = c->input_length;
	return newline;
}

/* Returns NULL without a failure at the deadline, and when a signal is caught. */
static cJSON *next_message(struct connection *c, struct output *output, int64_t deadline,
			   struct failure *failure)
{
	char *newline;

	while (!(newline = find_newline(c))) {
		send_some(c, output);
		struct pollfd wanted = { c->fd, output->length ? POLLIN | POLLOUT : POLLIN, 0 };
		int64_t left = deadline - monotonic_ms();

		if (poll(&wanted, 1, deadline == NO_DEADLINE ? -1 : left > 0 ? (int)left : 0) <= 0)
			return NULL;
		if (receive_some(c, failure))
			return NULL;
	}
	size_t length = (size_t)(newline - c->input);

	*newline = '\0';
	cJSON *message = json_parse_exact(c->input, length);

	drop_input(c, length + 1);
	if (!json_text(message, "jsonrpc")) {
		fail_bad_reply(c, failure);
		cJSON_Delete(message);
		return NULL;
	}
	return message;
}

static char *encode(const struct request *requests, size_t count, unsigned first_id, size_t *length)
{
	struct buffer lines = { 0 }, line = { 0 };

	for (size_t i = 0; i < count; i++) {
		line.length = 0;
		json_open_object(&line, NULL);
		json_put_text(&line, "jsonrpc", "2.0");
		json_put_u64(&line, "id", first_id + i);
		json_put_text(&line, "method", requests[i].method);
		if (requests[i].params) {
			json_put_tree(&line, "params", requests[i].params);
		} else {
			json_open_object(&line, "params");
			json_close_object(&line);
		}
		json_close_object(&line);
		buffer_append(&lines, line.data, line.length);
		buffer_append(&lines, "\n", 1);
	}
	buffer_release(&line);
	*length = lines.length;
	return buffer_take_text(&lines);
}

static int take_error(const struct connection *c, const cJSON *reply, struct failure *failure)
{
	const cJSON *error = json_field(reply, "error");
	const cJSON *code = json_field(error, "code");
	const char *message = json_text(error, "message");

	if (!message || !cJSON_IsNumber(code) || code->valueint >= 0)
		return fail_bad_reply(c, failure);
	return failure_set(failure, code->valueint, "%s", message);
}

static void forget_answers(struct request *requests, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		cJSON_Delete(requests[i].result);
		requests[i].result = NULL;
		failure_clear(&requests[i].failure);
	}
}

/* The requests are pipelined, so the limits on a batch's size do not apply. */
static void exchange(struct connection *c, struct request *requests, size_t count, int64_t deadline,
		     struct failure *failure)
{
	unsigned first_id = c->next_id;
	struct output output;
	char *text = encode(requests, count, first_id, &output.length);
	size_t answered = 0;

	output.text = text;
	c->next_id += (unsigned)count;
	forget_answers(requests, count);
	while (answered < count && !failure->code) {
		cJSON *message = next_message(c, &output, deadline, failure);
		double index = json_number(message, "id") - first_id;

		if (index >= 0 && index < (double)count) {
			struct request *request = &requests[(size_t)index];

			forget_answers(request, 1);
			request->result =
				cJSON_DetachItemFromObjectCaseSensitive(message, "result");
			if (!request->result)
				take_error(c, message, &request->failure);
			answered++;
		} else if (json_field(message, "method")) {
			cJSON_AddItemToArray(c->notifications,
					     cJSON_DetachItemFromObject(message, "params"));
		} else if (message) {
			take_error(c, message, failure);
		}
		cJSON_Delete(message);
		if (answered < count && !failure->code && monotonic_ms() >= deadline)
			fail_timeout(c, failure);
	}
	free(text);
}

/* Streaming is asked for only when it is needed, which spares every other call a request. */
static void retry_large_replies(struct connection *c, struct request *requests, size_t count,
				int64_t deadline, struct failure *failure)
{
	struct request stream = { .method = "stream" };

	for (size_t i = 0; i < count && !failure->code && !stream.failure.code; i++) {
		if (requests[i].failure.code != RPC_LIMIT)
			continue;
		if (!c->streams) {
			exchange(c, &stream, 1, deadline, failure);
			c->streams = stream.result;
		}
		if (c->streams)
			exchange(c, &requests[i], 1, deadline, failure);
	}
	requests_clear(&stream, 1);
}

int connection_batch(struct connection *c, struct request *requests, size_t count)
{
	int64_t deadline = monotonic_ms() + c->timeout_ms;
	struct failure failure = { 0 };

	if (c->fd >= 0) {
		exchange(c, requests, count, deadline, &failure);
		/* The daemon may have been restarted since the last call. */
		if (failure.code == FAILURE_NO_DAEMON) {
			failure_clear(&failure);
			connection_close(c);
		}
	}
	if (c->fd < 0 && !dial(c, &failure))
		exchange(c, requests, count, deadline, &failure);
	if (!c->streams)
		retry_large_replies(c, requests, count, deadline, &failure);
	if (!failure.code)
		return 0;
	connection_close(c);
	forget_answers(requests, count);
	for (size_t i = 0; i < count; i++)
		failure_set(&requests[i].failure, failure.code, "%s", failure.message);
	failure_clear(&failure);
	return -1;
}

void requests_clear(struct request *requests, size_t count)
{
	forget_answers(requests, count);
	for (size_t i = 0; i < count; i++) {
		cJSON_Delete(requests[i].params);
		requests[i].params = NULL;
	}
}

cJSON *connection_call(struct connection *c, const char *method, cJSON *params,
		       struct failure *failure)
{
	struct request request = { .method = method, .params = params };

	connection_batch(c, &request, 1);
	cJSON_Delete(params);
	failure_clear(failure);
	*failure = request.failure;
	return request.result;
}

cJSON *connection_notification(struct connection *c, int wait_ms, struct failure *failure)
{
	struct output nothing = { 0 };

	failure_clear(failure);
	if (c->notifications->child)
		return cJSON_DetachItemFromArray(c->notifications, 0);
	if (c->fd < 0) {
		fail_closed(c, failure);
		return NULL;
	}
	cJSON *message = next_message(
		c, &nothing, wait_ms < 0 ? NO_DEADLINE : monotonic_ms() + wait_ms, failure);
	cJSON *params = cJSON_DetachItemFromObjectCaseSensitive(message, "params");

	if (message && !params)
		take_error(c, message, failure);
	if (failure->code)
		connection_close(c);
	cJSON_Delete(message);
	return params;
}
