// SPDX-License-Identifier: MIT
#include "daemon/server/connections.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/log.h"
#include "proto/memory.h"
#include "proto/pages.h"

/* How long clients are served before the loop turns, and a due tick is taken. */
#define TURN_NS (2 * NS_PER_MS)
/* A client whose last request cost less than this goes before the others. */
#define QUICK_NS NS_PER_MS
/* A job that has run this long is heavy. Only a few of those run at once, to bound memory. */
#define HEAVY_NS (10 * NS_PER_MS)
#define HEAVY_JOBS 4
/* How far a client's replies may run ahead of its reading, while all backlogs are small. */
#define BACKLOG_BYTES (1 << 20)
#define ALL_BACKLOGS_BYTES (8 << 20)
/* All unsent replies together may take this many times max_reply. */
#define UNSENT_REPLIES 4
/* A refused client is kept a moment, or its request would fail before it reads the reason. */
#define LINGERING_CLIENTS 32
#define LINGER_NS NS_PER_SECOND
/* Descriptors that clients never get: BPF objects, and the files that a tick reads. */
#define OWN_DESCRIPTORS 384

TAILQ_HEAD(connection_list, connection);

struct connection {
	uv_poll_t poll;
	int fd;
	int events;
	pid_t pid;
	struct session session;
	size_t counted_bytes; /* its share of unsent_bytes */
	uint64_t progress_ns; /* when it last took some of its replies */
	uint64_t job_ns;      /* CPU time of the request that it is on */
	bool costly;
	bool heavy;
	bool refused;
	struct connection_list *queue; /* the one that it waits in, if any */
	TAILQ_ENTRY(connection) in_queue, in_all;
};

static const struct service *service;
static uv_idle_t worker;
static struct connection_list all = TAILQ_HEAD_INITIALIZER(all);
static struct connection_list quick = TAILQ_HEAD_INITIALIZER(quick);
static struct connection_list costly = TAILQ_HEAD_INITIALIZER(costly);
static struct connection_list waiting_heavy = TAILQ_HEAD_INITIALIZER(waiting_heavy);
static size_t client_count, lingering_count, heavy_count, unsent_bytes;
static unsigned unread_news;
static bool heap_has_grown;

static void on_turn(uv_idle_t *handle);
static void on_socket(uv_poll_t *handle, int status, int events);

static void move_to(struct connection *connection, struct connection_list *queue)
{
	if (connection->queue)
		TAILQ_REMOVE(connection->queue, connection, in_queue);
	connection->queue = queue;
	if (queue)
		TAILQ_INSERT_TAIL(queue, connection, in_queue);
	if (queue == &quick || queue == &costly)
		uv_idle_start(&worker, on_turn);
}

static void count_output(struct connection *connection)
{
	unsent_bytes += connection->session.outbox.bytes - connection->counted_bytes;
	connection->counted_bytes = connection->session.outbox.bytes;
}

static void forget_job(struct connection *connection)
{
	struct connection *next = TAILQ_FIRST(&waiting_heavy);

	connection->job_ns = 0;
	if (connection->queue == &waiting_heavy)
		move_to(connection, NULL);
	if (!connection->heavy)
		return;
	connection->heavy = false;
	if (next) {
		next->heavy = true;
		move_to(next, &costly);
	} else {
		heavy_count--;
	}
}

static void on_closed(uv_handle_t *handle)
{
	free(handle->data);
}

static void close_connection(struct connection *connection)
{
	session_clear(&connection->session);
	count_output(connection);
	forget_job(connection);
	move_to(connection, NULL);
	TAILQ_REMOVE(&all, connection, in_all);
	if (connection->refused)
		lingering_count--;
	else
		client_count--;
	uv_close((uv_handle_t *)&connection->poll, on_closed);
	close(connection->fd);
}

static void send_output(struct connection *connection)
{
	if (!connection->session.outbox.bytes)
		return;

	ssize_t sent = outbox_send(&connection->session.outbox, connection->fd);

	if (sent > 0)
		connection->progress_ns = monotonic_ns();
	if (sent < 0)
		session_abandon(&connection->session);
}

/* End of input may be a half-close, and such a client still gets replies and notifications. */
static void notice_hangup(struct connection *connection)
{
	struct pollfd state = { .fd = connection->fd };

	if (poll(&state, 1, 0) > 0 && (state.revents & (POLLHUP | POLLERR)))
		session_abandon(&connection->session);
}

static void receive_input(struct connection *connection)
{
	struct session *session = &connection->session;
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

static bool is_keeping_up(const struct connection *connection)
{
	size_t backlog = connection->session.outbox.bytes;

	return !backlog || (backlog < BACKLOG_BYTES && unsent_bytes < ALL_BACKLOGS_BYTES);
}

static void schedule(struct connection *connection)
{
	if (connection->job_ns > HEAVY_NS && !connection->heavy && heavy_count < HEAVY_JOBS) {
		connection->heavy = true;
		heavy_count++;
	}
	if (connection->job_ns > HEAVY_NS && !connection->heavy)
		move_to(connection, &waiting_heavy);
	else
		move_to(connection, connection->costly ? &costly : &quick);
}

/* After anything has happened to a connection: decides what it waits for, or closes it. */
static void review(struct connection *connection)
{
	struct session *session = &connection->session;
	bool has_work = session_has_work(session);
	int events = session->outbox.bytes ? UV_WRITABLE : 0;

	count_output(connection);
	if (!session_has_job(session))
		forget_job(connection);
	if (session->inbox.ended && !has_work && !events && !session->subscriber.count) {
		close_connection(connection);
		return;
	}
	if (has_work && !connection->queue &&
	    (session_has_job(session) || is_keeping_up(connection)))
		schedule(connection);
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
	if (events & UV_WRITABLE)
		send_output(connection);
	review(connection);
}

static void drop_stalled_clients(void)
{
	while (unsent_bytes >
	       UNSENT_REPLIES * service->limits.max_reply_bytes + ALL_BACKLOGS_BYTES) {
		struct connection *stalled = NULL;
		struct connection *connection;

		TAILQ_FOREACH (connection, &all, in_all)
			if (connection->counted_bytes &&
			    (!stalled || connection->progress_ns < stalled->progress_ns))
				stalled = connection;
		if (!stalled)
			return;
		log_warn("disconnected pid %d, which is not reading %s of replies", stalled->pid,
			 format_size((double)stalled->counted_bytes).text);
		close_connection(stalled);
	}
}

static void wake_subscribers(void)
{
	unsigned news = unread_news;

	unread_news = 0;
	for (struct connection *connection = TAILQ_FIRST(&all), *next; connection;
	     connection = next) {
		next = TAILQ_NEXT(connection, in_all);
		if (connection->session.subscriber.count) {
			subscriber_wake(&connection->session.subscriber, news);
			review(connection);
		}
	}
}

static void serve(struct connection *connection)
{
	uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	move_to(connection, NULL);
	session_step(&connection->session);
	send_output(connection);
	connection->job_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	connection->costly = connection->job_ns > QUICK_NS;
	heap_has_grown |= connection->job_ns > HEAVY_NS || unsent_bytes > BACKLOG_BYTES;
	review(connection);
	drop_stalled_clients();
}

/* Both queues advance in every turn, so neither can starve the other. */
static void on_turn(uv_idle_t *handle)
{
	if (unread_news)
		wake_subscribers();

	uint64_t end_ns = monotonic_ns() + TURN_NS;

	while (!TAILQ_EMPTY(&quick)) {
		serve(TAILQ_FIRST(&quick));
		if (monotonic_ns() > end_ns)
			break;
	}
	if (!TAILQ_EMPTY(&costly))
		serve(TAILQ_FIRST(&costly));
	if (TAILQ_EMPTY(&quick) && TAILQ_EMPTY(&costly) && !unread_news)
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

	rpc_fail(&error, RPC_LIMIT,
		 "iolensd has %zu clients, which is its limit; close some, or raise %s",
		 client_count,
		 client_count < service->limits.max_clients ? "its limit on open files"
							    : "max_clients");
	log_debug("refused pid %d: %s", connection->pid, error.message);
	session_refuse(&connection->session, &error);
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
	session_init(&connection->session, service, peer.uid);
	connection->session.gid = peer.gid;
	connection->progress_ns = monotonic_ns();
	TAILQ_INSERT_TAIL(&all, connection, in_all);
	if (client_count < service->limits.max_clients && client_count < descriptors_for_clients())
		client_count++;
	else
		refuse(connection);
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
		if (!connection->events)
			notice_hangup(connection);
		subscriber_wake(&connection->session.subscriber, AFTER_A_TICK);
		review(connection);
	}
	if (heap_has_grown && !heavy_count && unsent_bytes < BACKLOG_BYTES) {
		heap_has_grown = false;
		pages_give_back();
	}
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
