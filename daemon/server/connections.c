// SPDX-License-Identifier: MIT
#include "daemon/server/connections.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/server/scheduler.h"
#include "proto/clock.h"
#include "proto/log.h"
#include "proto/memory.h"
#include "proto/pages.h"

/* How long clients are served before the loop turns, and a due tick is taken. */
#define TURN_NS (2 * NS_PER_MS)
/* All unsent replies together may take this many times max_reply. */
#define UNSENT_REPLIES 4
/* A refused client is kept a moment, or its request would fail before it reads the reason. */
#define LINGERING_CLIENTS 32
#define LINGER_NS NS_PER_SECOND
/* Descriptors that clients never get: BPF objects, and the files that a tick reads. */
#define OWN_DESCRIPTORS 384
/* Root and the recorder may each have so many connections, however many the others have. */
#define RESERVED_PLACES 16

struct connection {
	struct client client; /* first, so that either address gives the other */
	uv_poll_t poll;
	int fd;
	int events;
	pid_t pid;
	uint64_t progress_ns; /* when it last took some of its replies */
	bool refused;
	TAILQ_ENTRY(connection) in_all;
};

static const struct service *service;
static uv_idle_t worker;
static TAILQ_HEAD(, connection) all = TAILQ_HEAD_INITIALIZER(all);
static size_t client_count, lingering_count;
static unsigned unread_news;

static void on_turn(uv_idle_t *handle);
static void on_socket(uv_poll_t *handle, int status, int events);

static void reschedule(struct connection *connection)
{
	scheduler_review(&connection->client);
	if (scheduler_next())
		uv_idle_start(&worker, on_turn);
}

static void give_up_place(struct connection *connection)
{
	connection->client.user->places--;
	client_count--;
}

static void on_closed(uv_handle_t *handle)
{
	free(handle->data);
}

static void close_connection(struct connection *connection)
{
	session_clear(&connection->client.session);
	reschedule(connection);
	TAILQ_REMOVE(&all, connection, in_all);
	if (connection->refused)
		lingering_count--;
	else
		give_up_place(connection);
	user_put(connection->client.user);
	uv_close((uv_handle_t *)&connection->poll, on_closed);
	close(connection->fd);
}

static void send_output(struct connection *connection)
{
	if (!connection->client.session.outbox.bytes)
		return;

	ssize_t sent = outbox_send(&connection->client.session.outbox, connection->fd);

	if (sent > 0)
		connection->progress_ns = monotonic_ns();
	if (sent < 0)
		session_abandon(&connection->client.session);
}

/* End of input may be a half-close, and such a client still gets replies and notifications. */
static void notice_hangup(struct connection *connection)
{
	struct pollfd state = { .fd = connection->fd };

	if (poll(&state, 1, 0) > 0 && (state.revents & (POLLHUP | POLLERR)))
		session_abandon(&connection->client.session);
}

static void receive_input(struct connection *connection)
{
	struct session *session = &connection->client.session;
	char bytes[16384];
	ssize_t count = read(connection->fd, bytes, sizeof(bytes));

	if (count > 0 && !connection->refused) {
		inbox_add(&session->inbox, bytes, (size_t)count);
	} else if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
		session->inbox.ended = true;
		if (session_has_work(session) || session->subscriber.count)
			notice_hangup(connection);
	}
}

/* After anything has happened to a connection: decides what it waits for, or closes it. */
static void review(struct connection *connection)
{
	struct session *session = &connection->client.session;
	bool has_work = session_has_work(session);
	int events = session->outbox.bytes ? UV_WRITABLE : 0;

	if (session->inbox.ended && !has_work && !events && !session->subscriber.count) {
		close_connection(connection);
		return;
	}
	reschedule(connection);
	if (!session->inbox.ended &&
	    inbox_has_room(&session->inbox, service->limits.max_request_bytes))
		events |= UV_READABLE;
	if (events != connection->events)
		uv_poll_start(&connection->poll, events, on_socket);
	connection->events = events;
}

static void on_socket(uv_poll_t *handle, int status, int events)
{
	struct connection *connection = handle->data;

	if (status < 0) {
		close_connection(connection);
		return;
	}
	if (events & UV_READABLE)
		receive_input(connection);
	if (events & UV_WRITABLE) {
		scheduler_note_reading(&connection->client);
		send_output(connection);
	}
	review(connection);
}

static void disconnect_deaf(struct connection *connection)
{
	const size_t *held = connection->client.held;

	log_warn("disconnected pid %d, which is not reading %s of replies", connection->pid,
		 format_size((double)(held[HELD_UNSENT] + held[HELD_BY_HEAVY_JOBS])).text);
	close_connection(connection);
}

static struct user *user_with_most_unsent(void)
{
	struct user *most = user_first();

	FOR_EACH_USER (user)
		if (user->held[HELD_UNSENT] > most->held[HELD_UNSENT])
			most = user;
	return most;
}

static void drop_stalled_clients(void)
{
	while (scheduler_held(HELD_UNSENT) >
	       UNSENT_REPLIES * service->limits.max_reply_bytes + ALL_BACKLOGS_BYTES) {
		const struct user *user = user_with_most_unsent();
		struct connection *stalled = NULL;
		struct connection *connection;

		TAILQ_FOREACH (connection, &all, in_all)
			if (connection->client.user == user &&
			    connection->client.held[HELD_UNSENT] &&
			    (!stalled || connection->progress_ns < stalled->progress_ns))
				stalled = connection;
		if (!stalled)
			return;
		disconnect_deaf(stalled);
	}
}

static void wake_subscribers(void)
{
	unsigned news = unread_news;

	unread_news = 0;
	for (struct connection *connection = TAILQ_FIRST(&all), *next; connection;
	     connection = next) {
		next = TAILQ_NEXT(connection, in_all);
		if (connection->client.session.subscriber.count) {
			subscriber_wake(&connection->client.session.subscriber, news);
			review(connection);
		}
	}
}

static void serve(struct connection *connection)
{
	scheduler_serve(&connection->client);
	send_output(connection);
	review(connection);
	drop_stalled_clients();
}

static void on_turn(uv_idle_t *handle)
{
	if (unread_news)
		wake_subscribers();

	uint64_t end_ns = monotonic_ns() + TURN_NS;

	for (struct client *next; (next = scheduler_next()) && monotonic_ns() <= end_ns;)
		serve((struct connection *)next);
	if (!scheduler_next() && !unread_news)
		uv_idle_stop(handle);
}

void connections_wake(enum news news)
{
	if (!client_count)
		return;
	unread_news |= news;
	uv_idle_start(&worker, on_turn);
}

static size_t descriptors_for_clients(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return SIZE_MAX;
	return limit.rlim_cur > 2 * (rlim_t)OWN_DESCRIPTORS ? limit.rlim_cur - OWN_DESCRIPTORS
							    : limit.rlim_cur / 4;
}

static void refuse(struct connection *connection)
{
	struct rpc_error error = { 0 };

	rpc_fail(
		&error, RPC_LIMIT,
		"iolensd has %zu clients, which is its limit, and %zu are this user's; close some, "
		"or raise %s",
		client_count, connection->client.user->places,
		client_count < service->limits.max_clients ? "its limit on open files"
							   : "max_clients");
	log_debug("refused pid %d: %s", connection->pid, error.message);
	session_refuse(&connection->client.session, &error);
	send_output(connection);
	shutdown(connection->fd, SHUT_WR);
	connection->refused = true;
	if (++lingering_count <= LINGERING_CLIENTS)
		return;

	struct connection *oldest = TAILQ_FIRST(&all);

	while (!oldest->refused)
		oldest = TAILQ_NEXT(oldest, in_all);
	close_connection(oldest);
}

static size_t reserve_of(const struct user *user)
{
	return user->has_reserve ? MIN(RESERVED_PLACES, service->limits.max_clients) : 0;
}

/* The lower, the less is lost by closing it. */
static int busyness(struct connection *connection)
{
	struct session *session = &connection->client.session;

	if (session_has_work(session) || session->outbox.bytes)
		return 2;
	return session->subscriber.count > 0;
}

/* The least busy and longest idle of the user who has most, if that is more than a fair share. */
static struct connection *displaced_by(const struct user *newcomer)
{
	struct connection *found = NULL, *connection;
	const struct user *most = newcomer;

	FOR_EACH_USER (user)
		if (user->places > MAX(most->places, reserve_of(user)))
			most = user;
	if (most->places <= newcomer->places + 1)
		return NULL;
	TAILQ_FOREACH (connection, &all, in_all) {
		if (connection->client.user != most || connection->refused)
			continue;
		if (!found || busyness(connection) < busyness(found) ||
		    (busyness(connection) == busyness(found) &&
		     connection->progress_ns < found->progress_ns))
			found = connection;
	}
	return found;
}

/* Anyone may use all the room there is. Shares count only when there is none. */
static bool make_place_for(const struct user *user)
{
	if (client_count < MIN(service->limits.max_clients, descriptors_for_clients()) ||
	    user->places < reserve_of(user))
		return true;

	struct connection *displaced = displaced_by(user);
	struct rpc_error error = { 0 };

	if (!displaced)
		return false;
	rpc_fail(&error, RPC_LIMIT,
		 "iolensd has %zu clients, which is its limit, and gave this connection's place to "
		 "a user who has fewer; close some, or raise max_clients",
		 client_count);
	log_debug("displaced pid %d: %s", displaced->pid, error.message);
	/* In the middle of a reply, the reason could not be read. */
	if (!displaced->client.session.outbox.bytes && !displaced->client.serial &&
	    !displaced->client.session.in_batch) {
		session_refuse(&displaced->client.session, &error);
		send_output(displaced);
	}
	rpc_error_clear(&error);
	close_connection(displaced);
	return true;
}

void connections_add(int fd)
{
	struct connection *connection = xcalloc(1, sizeof(*connection));
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
	    uv_poll_init(worker.loop, &connection->poll, fd)) {
		close(fd);
		free(connection);
		return;
	}
	connection->poll.data = connection;
	connection->fd = fd;
	connection->pid = peer.pid;
	session_init(&connection->client.session, service, peer.uid);
	connection->client.session.gid = peer.gid;
	connection->progress_ns = monotonic_ns();
	connection->client.user = user_get(service, peer.uid);

	bool has_place = make_place_for(connection->client.user);

	TAILQ_INSERT_TAIL(&all, connection, in_all);
	if (has_place) {
		connection->client.user->places++;
		client_count++;
	} else {
		refuse(connection);
	}
	review(connection);
}

void connections_review(void)
{
	uint64_t now_ns = monotonic_ns();

	for (struct connection *connection = TAILQ_FIRST(&all), *next; connection;
	     connection = next) {
		next = TAILQ_NEXT(connection, in_all);
		if (connection->refused && now_ns - connection->progress_ns > LINGER_NS) {
			close_connection(connection);
			continue;
		}
		if (scheduler_is_held_up_by(&connection->client)) {
			disconnect_deaf(connection);
			continue;
		}
		if (!connection->events)
			notice_hangup(connection);
		subscriber_wake(&connection->client.session.subscriber, AFTER_A_TICK);
		review(connection);
	}
	if (scheduler_has_freed_much())
		pages_give_back();
}

size_t connection_count(void)
{
	return client_count;
}

void connections_start(uv_loop_t *loop, const struct service *shared)
{
	service = shared;
	uv_idle_init(loop, &worker);
}

void connections_stop(void)
{
	while (!TAILQ_EMPTY(&all))
		close_connection(TAILQ_FIRST(&all));
	uv_close((uv_handle_t *)&worker, NULL);
}
