// SPDX-License-Identifier: MIT
#include "daemon/server/server.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "proto/log.h"
#include "daemon/server/connections.h"
#include "daemon/server/methods.h"

#define ACCEPTS_PER_TURN 32

static struct service service;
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

static void name_instance(void)
{
	uint64_t number;

	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
		number = clock_ns(CLOCK_REALTIME);
	snprintf(service.instance, sizeof(service.instance), "%016" PRIx64, number);
}

int server_start(uv_loop_t *loop, int listener, struct store *store, const struct config *config)
{
	int err = uv_poll_init(loop, &acceptor, listener);

	if (err) {
		log_error("cannot watch the socket: %s", uv_strerror(err));
		return err;
	}
	listener_fd = listener;
	service.store = store;
	service.config = config;
	name_instance();
	connections_start(loop, &service);
	mounts_topic_listen();
	return uv_poll_start(&acceptor, UV_READABLE, on_clients_waiting);
}

void server_reload(const struct config *config)
{
	service.config = config;
	connections_review();
}

void server_tick(void)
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
