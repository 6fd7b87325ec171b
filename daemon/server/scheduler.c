// SPDX-License-Identifier: MIT
#include "daemon/server/scheduler.h"

#include <sys/param.h>

#include "proto/clock.h"

/* A client whose last request cost less than this goes before its user's others. */
#define QUICK_NS NS_PER_MS
/* For so long at a stretch, and then a costly one has a piece. */
#define QUICK_RUN_NS (2 * NS_PER_MS)
/* A job is heavy once it has run this long, or when the light ones pass their part of max_work. */
#define HEAVY_NS (10 * NS_PER_MS)
#define LIGHT_PARTS 4
#define HEAVY_SLOTS 4
#define HEAVY_SLOTS_OF_A_USER 2
#define RESERVED_SLOTS 1
/* While a user has this many times max_reply to read, its large jobs wait for it to do so. */
#define UNREAD_REPLIES 2
#define LARGE_JOB_BYTES (256 << 10)
#define PATIENCE_SECONDS 5

static struct client_queue heavy = TAILQ_HEAD_INITIALIZER(heavy); /* oldest first */
static size_t held[HOLDING_COUNT];
static uint64_t last_serial;
static uint64_t last_served_ns; /* what the user who went last had had by then */
static bool has_used_much;

static const struct server_limits *limits_of(const struct client *client)
{
	return &client->session.service->limits;
}

static bool is_runnable(const struct user *user)
{
	return !TAILQ_EMPTY(&user->quick) || !TAILQ_EMPTY(&user->costly);
}

static void leave_queue(struct client *client)
{
	if (client->queue)
		TAILQ_REMOVE(client->queue, client, in_queue);
	client->queue = NULL;
}

static void make_runnable(struct client *client)
{
	struct user *user = client->user;

	/* Time that was not wanted is not saved up. */
	user->served_ns = MAX(user->served_ns, last_served_ns);
	client->queue = client->costly ? &user->costly : &user->quick;
	TAILQ_INSERT_TAIL(client->queue, client, in_queue);
}

static void make_wait(struct client *client)
{
	struct client *before = TAILQ_LAST(&client->user->waiting, client_queue);

	while (before && before->serial > client->serial)
		before = TAILQ_PREV(before, client_queue, in_queue);
	client->queue = &client->user->waiting;
	if (before)
		TAILQ_INSERT_AFTER(client->queue, before, client, in_queue);
	else
		TAILQ_INSERT_HEAD(client->queue, client, in_queue);
}

static bool has_much_to_read(const struct client *client)
{
	return client->user->held[HELD_UNSENT] >=
	       UNREAD_REPLIES * limits_of(client)->max_reply_bytes;
}

static void note_unread(struct client *client, size_t unsent)
{
	bool was_large = client->held[HELD_UNSENT] > LARGE_JOB_BYTES;

	if (unsent > LARGE_JOB_BYTES && !was_large)
		TAILQ_INSERT_TAIL(&client->user->unread, client, in_unread);
	else if (unsent <= LARGE_JOB_BYTES && was_large)
		TAILQ_REMOVE(&client->user->unread, client, in_unread);
}

static void count_memory(struct client *client)
{
	size_t now[HOLDING_COUNT] = {
		[HELD_BY_SUBSCRIPTIONS] = client->session.subscriber.bytes,
		[HELD_UNSENT] = client->session.outbox.bytes,
	};

	if (!has_much_to_read(client))
		client->user->reading_ns = monotonic_ns();
	note_unread(client, now[HELD_UNSENT]);
	now[client->heavy ? HELD_BY_HEAVY_JOBS : HELD_BY_LIGHT_JOBS] =
		session_job_bytes(&client->session);
	for (enum holding kind = 0; kind < HOLDING_COUNT; kind++) {
		held[kind] += now[kind] - client->held[kind];
		client->user->held[kind] += now[kind] - client->held[kind];
		client->held[kind] = now[kind];
	}
	has_used_much |= client->heavy || held[HELD_UNSENT] > BACKLOG_BYTES;
}

/* A user may be waiting for this very reply before it reads those that overtook it. */
static bool is_overtaken_by_all(const struct client *client)
{
	const struct client *other;

	TAILQ_FOREACH (other, &client->user->unread, in_unread)
		if (other->unread_serial < client->serial)
			return false;
	return true;
}

static bool waits_for_its_user(const struct client *client)
{
	return has_much_to_read(client) && !is_overtaken_by_all(client) &&
	       monotonic_ns() - client->user->reading_ns < PATIENCE_SECONDS * NS_PER_SECOND;
}

static bool needs_slot(const struct client *client)
{
	if (client->heavy || !session_has_job(&client->session) || client->session.has_effect)
		return false;
	return client->job_ns > HEAVY_NS ||
	       held[HELD_BY_LIGHT_JOBS] > limits_of(client)->max_work_bytes / LIGHT_PARTS ||
	       (client->held[HELD_BY_LIGHT_JOBS] > LARGE_JOB_BYTES && waits_for_its_user(client));
}

static bool has_slot_for(const struct user *user)
{
	size_t used = 0, unreserved = 0;
	struct client *client;

	TAILQ_FOREACH (client, &heavy, in_heavy) {
		used++;
		unreserved += !client->user->has_reserve;
	}
	return used < HEAVY_SLOTS && user->heavy_count < HEAVY_SLOTS_OF_A_USER &&
	       (user->has_reserve || unreserved < HEAVY_SLOTS - RESERVED_SLOTS);
}

static struct client *next_to_admit(void)
{
	struct user *best = NULL;

	FOR_EACH_USER (user) {
		if (TAILQ_EMPTY(&user->waiting) || !has_slot_for(user) ||
		    waits_for_its_user(TAILQ_FIRST(&user->waiting)))
			continue;
		if (!best || user->heavy_count < best->heavy_count ||
		    (user->heavy_count == best->heavy_count && user->served_ns < best->served_ns))
			best = user;
	}
	return best ? TAILQ_FIRST(&best->waiting) : NULL;
}

static bool lacks_memory(const struct client *client)
{
	return client->heavy && client != TAILQ_FIRST(&heavy) &&
	       held[HELD_BY_LIGHT_JOBS] + held[HELD_BY_HEAVY_JOBS] >=
		       limits_of(client)->max_work_bytes;
}

static bool is_keeping_up(const struct client *client)
{
	size_t backlog = client->session.outbox.bytes;

	if (session_has_job(&client->session))
		return !client->session.is_partly_sent || backlog < BACKLOG_BYTES;
	return client->heavy || !backlog ||
	       (backlog < BACKLOG_BYTES && held[HELD_UNSENT] < ALL_BACKLOGS_BYTES);
}

static void offer_turn(struct client *client)
{
	if (!client->queue && session_has_work(&client->session) && is_keeping_up(client) &&
	    !lacks_memory(client))
		make_runnable(client);
}

static void advance_heavy_jobs(void)
{
	struct client *client;

	while ((client = next_to_admit())) {
		leave_queue(client);
		client->heavy = true;
		client->user->heavy_count++;
		TAILQ_INSERT_TAIL(&heavy, client, in_heavy);
		count_memory(client);
	}
	TAILQ_FOREACH (client, &heavy, in_heavy)
		offer_turn(client);
}

static void forget_job(struct client *client)
{
	if (client->queue == &client->user->waiting || !session_has_work(&client->session))
		leave_queue(client);
	if (client->heavy) {
		TAILQ_REMOVE(&heavy, client, in_heavy);
		client->user->heavy_count--;
	}
	client->heavy = false;
	client->serial = client->job_ns = client->unread_ticks = 0;
}

void scheduler_review(struct client *client)
{
	struct session *session = &client->session;

	if (!session_has_job(session) && !session->is_set_aside)
		forget_job(client);
	count_memory(client);
	if (!client->queue && needs_slot(client))
		make_wait(client);
	advance_heavy_jobs();
	if (client->queue == &client->user->waiting && session_has_job(session)) {
		session_set_aside(session);
		count_memory(client);
	}
	offer_turn(client);
}

struct client *scheduler_next(void)
{
	struct user *next = NULL;

	FOR_EACH_USER (user)
		if (is_runnable(user) && (!next || user->served_ns < next->served_ns))
			next = user;
	if (!next)
		return NULL;
	if (TAILQ_EMPTY(&next->costly) ||
	    (!TAILQ_EMPTY(&next->quick) && next->quick_ns < QUICK_RUN_NS))
		return TAILQ_FIRST(&next->quick);
	return TAILQ_FIRST(&next->costly);
}

/* Subscriptions last, so they cannot wait for room, and have max_work to themselves. */
static size_t room_for_subscriptions(const struct client *client)
{
	size_t most = limits_of(client)->max_work_bytes;
	size_t of_user = most / 2 - MIN(client->user->held[HELD_BY_SUBSCRIPTIONS], most / 2);
	size_t of_all = most - MIN(held[HELD_BY_SUBSCRIPTIONS], most);

	return client->user->has_reserve ? of_user : MIN(of_user, of_all);
}

void scheduler_serve(struct client *client)
{
	struct user *user = client->user;
	bool was_quick = client->queue == &user->quick;
	uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	leave_queue(client);
	if (!client->serial)
		client->serial = ++last_serial;
	if (!client->held[HELD_UNSENT])
		client->unread_serial = client->serial;
	client->session.subscriber.room_bytes = room_for_subscriptions(client);
	session_step(&client->session);
	if (client->heavy)
		session_flush(&client->session);

	uint64_t spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;

	client->job_ns += spent_ns;
	client->costly = client->job_ns > QUICK_NS;
	last_served_ns = user->served_ns;
	user->served_ns += spent_ns;
	user->quick_ns = was_quick ? user->quick_ns + spent_ns : 0;
}

void scheduler_note_reading(struct client *client)
{
	if (client->held[HELD_UNSENT] > LARGE_JOB_BYTES)
		client->user->reading_ns = monotonic_ns();
}

static bool anyone_waits(void)
{
	struct client *client;

	TAILQ_FOREACH (client, &heavy, in_heavy)
		if (lacks_memory(client))
			return true;
	FOR_EACH_USER (user)
		if (!TAILQ_EMPTY(&user->waiting) && !has_slot_for(user))
			return true;
	return false;
}

bool scheduler_is_held_up_by(struct client *client)
{
	return client->heavy && !is_keeping_up(client) &&
	       ++client->unread_ticks > PATIENCE_SECONDS && anyone_waits();
}

size_t scheduler_held(enum holding kind)
{
	return held[kind];
}

bool scheduler_has_freed_much(void)
{
	if (!has_used_much || !TAILQ_EMPTY(&heavy) || held[HELD_UNSENT] >= BACKLOG_BYTES)
		return false;
	has_used_much = false;
	return true;
}
