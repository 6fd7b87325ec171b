// SPDX-License-Identifier: MIT
#include "daemon/archive/page.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/recording/members.h"
#include "proto/errors.h"
#include "proto/json_writer.h"
#include "proto/memory.h"

#define PATIENCE_SECONDS 30
#define READ_BYTES (64 << 10)
#define LONGEST_REPLY (256 << 20)

int link_connect(struct daemon_link *link, const char *socket_path)
{
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	link_close(link);
	if (strlen(socket_path) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, socket_path, strlen(socket_path));
	link->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (link->fd < 0)
		return -errno;
	link->connected = true;
	if (!setsockopt(link->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) &&
	    !setsockopt(link->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) &&
	    !connect(link->fd, (struct sockaddr *)&address, sizeof(address)))
		return 0;

	int error = -errno;

	link_close(link);
	return error;
}

void link_close(struct daemon_link *link)
{
	if (link->connected)
		close(link->fd);
	link->connected = false;
	buffer_release(&link->input);
}

/* Returns 0 once the input is a whole line, or a negative errno. */
static int exchange(struct daemon_link *link, const char *request)
{
	struct buffer *input = &link->input;

	if (!link->connected)
		return -ENOTCONN;
	while (*request) {
		ssize_t sent = send(link->fd, request, strlen(request), MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return -errno;
		request += sent > 0 ? sent : 0;
	}
	for (input->length = 0; !input->length || input->data[input->length - 1] != '\n';) {
		ssize_t got = recv(link->fd, buffer_room(input, READ_BYTES), READ_BYTES, 0);

		if (!got || (got < 0 && errno != EINTR))
			return got ? -errno : -ECONNRESET;
		input->length += got > 0 ? got : 0;
		if (input->length > LONGEST_REPLY)
			return -EMSGSIZE;
	}
	return 0;
}

static cJSON *call_once(struct daemon_link *link, const char *method, const char *params,
			bool *is_past_limit, char **problem)
{
	char *request = xasprintf(
		"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"%s\",\"params\":%s}\n", method, params);
	int error = exchange(link, request);

	free(request);
	if (error) {
		*problem = xasprintf("iolensd did not answer: %s",
				     strerror(error == -EAGAIN ? ETIMEDOUT : -error));
		link_close(link);
		return NULL;
	}

	cJSON *reply = json_parse_exact(link->input.data, link->input.length);
	cJSON *result = json_field(reply, "result")
				? cJSON_DetachItemFromObjectCaseSensitive(reply, "result")
				: NULL;
	const char *message = json_text(json_field(reply, "error"), "message");

	if (!result)
		*problem = xstrdup(message ? message : "the answer is not one of iolensd's");
	*is_past_limit = json_number(json_field(reply, "error"), "code") == RPC_LIMIT;
	cJSON_Delete(reply);
	return result;
}

/* One step of a busy host can be larger than max_reply, and cannot be asked for in parts. */
cJSON *link_call(struct daemon_link *link, const char *method, const char *params, char **problem)
{
	bool is_past_limit = false;
	cJSON *result = call_once(link, method, params, &is_past_limit, problem);
	char *refusal = NULL;

	if (!is_past_limit)
		return result;

	cJSON *streams = call_once(link, "stream", "{}", &is_past_limit, &refusal);

	if (streams) {
		free(*problem);
		*problem = NULL;
		result = call_once(link, method, params, &is_past_limit, problem);
	}
	cJSON_Delete(streams);
	free(refusal);
	return result;
}

bool page_adopt(struct page *page, cJSON *result)
{
	const cJSON *head = json_field(result, "head");
	const char *cursor = json_text(head, "cursor");

	*page = (struct page){
		.result = result,
		.more = cJSON_IsTrue(json_field(result, "more")),
		.has_steps = json_number(result, "steps") > 0,
		.instance = json_text(head, "instance"),
		.start_ns = whole_ns(json_field(head, "start_ns")),
		.end_ns = whole_ns(json_field(head, "end_ns")),
	};
	if (json_number(result, "format") != FORMAT_VERSION || !page->instance || !cursor ||
	    strlen(cursor) >= CURSOR_SIZE) {
		page_release(page);
		return false;
	}

	struct moment clock = { whole_ns(json_field(head, "clock_ns")),
				json_number(head, "unix_ns") / 1e9 };

	snprintf(page->cursor, sizeof(page->cursor), "%s", cursor);
	page->start = unix_time_of(page->start_ns, clock);
	page->end = unix_time_of(page->end_ns, clock);
	return true;
}

char *page_params(const struct page_request *request)
{
	struct buffer out = { 0 };

	json_open_object(&out, NULL);
	if (request->after && *request->after)
		json_put_text(&out, "after", request->after);
	json_put_u64(&out, "step", request->step);
	json_put_bool(&out, "tail", request->tail);
	json_put_bool(&out, "describe", request->describe);
	json_put_bool(&out, "totals", request->totals);
	json_put_bool(&out, "redact", request->redact);
	json_put_u64_if(&out, "calls", request->calls != ALL_CALLS, request->calls);
	json_put_time(&out, "start", request->start);
	json_put_time(&out, "end", request->end);
	json_close_object(&out);
	return buffer_take_text(&out);
}

int page_fetch(struct daemon_link *link, const struct page_request *request, struct page *page,
	       char **problem)
{
	char *params = page_params(request);
	cJSON *result = link_call(link, "export", params, problem);

	free(params);
	*page = (struct page){ 0 };
	if (!result)
		return -1;
	if (page_adopt(page, result))
		return 0;
	*problem = xstrdup("iolensd exports a format that this version does not know");
	return -1;
}

void page_release(struct page *page)
{
	cJSON_Delete(page->result);
	*page = (struct page){ 0 };
}
