// SPDX-License-Identifier: MIT
#include "daemon/server/server.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/server/connections.h"
#include "proto/log.h"

#define ACCEPTS_PER_TURN 32

static uv_poll_t acceptor;
static int listener_fd = -1;
static bool accept_failing;

static void on_clients_waiting(uv_poll_t *handle, int status, int events)
{
	for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
		int fd = accept4(listener_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			accept_failing = false;
			connections_add(fd);
		} else if (errno == EAGAIN) {
			return;
		} else if (errno != EINTR && errno != ECONNABORTED) {
			/* The socket stays readable, so go on only at the next tick. */
			if (!accept_failing)
				log_warn("cannot accept clients: %s; they wait until that passes",
					 strerror(errno));
			accept_failing = true;
			uv_poll_stop(handle);
			return;
		}
	}
}

int server_start(uv_loop_t *loop, int listener, const struct service *service)
{
	int err = uv_poll_init(loop, &acceptor, listener);

	if (err) {
		log_error("cannot watch the socket: %s", uv_strerror(err));
		return err;
	}
	listener_fd = listener;
	connections_start(loop, service);
	return uv_poll_start(&acceptor, UV_READABLE, on_clients_waiting);
}

void server_review(void)
{
	if (!uv_is_active((uv_handle_t *)&acceptor))
		uv_poll_start(&acceptor, UV_READABLE, on_clients_waiting);
	connections_review();
}

void server_stop(void)
{
	if (listener_fd < 0)
		return;
	listener_fd = -1;
	uv_close((uv_handle_t *)&acceptor, NULL);
	connections_stop();
}
