// SPDX-License-Identifier: MIT
#include "client/top/courier.h"

#include "proto/memory.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#define REFRESH_MS 1000
#define LONGEST_REFRESH_MS 5000
#define REFRESHES_IN_A_WINDOW 600
/* `why` is given at most this part of the time. */
#define FINDINGS_SHARE 5

struct courier {
	struct invocation *invocation;
	pthread_t thread;
	int wake_fd;

	pthread_mutex_t lock; /* of all that follows */
	pthread_cond_t changed;
	struct question wanted;
	bool is_new, is_asking, is_stopping;
	struct answers *figures, *findings;
};

/* What the thread remembers between rounds. */
struct round {
	struct question question, last_explained;
	int64_t findings_due_ms;
	unsigned enablings;
};

/* A long window changes slowly, and costs the daemon more. */
static int64_t refresh_ms(const struct question *question)
{
	return MAX(REFRESH_MS, MIN((int64_t)(question->window * 1000 / REFRESHES_IN_A_WINDOW),
				   LONGEST_REFRESH_MS));
}

/* Returns whether its question is still the latest. */
static bool deliver(struct courier *courier, struct answers **place, struct answers *answers)
{
	pthread_mutex_lock(&courier->lock);

	struct answers *untaken = *place;
	bool is_current = !courier->is_new && !courier->is_stopping;

	*place = answers;
	pthread_mutex_unlock(&courier->lock);
	answers_free(untaken);
	eventfd_write(courier->wake_fd, 1);
	return is_current;
}

static void explain(struct courier *courier, struct round *round)
{
	int64_t start = monotonic_ms();

	if (!question_has_findings(&round->question) ||
	    (start < round->findings_due_ms &&
	     round->question.screen == round->last_explained.screen &&
	     same_subject(&round->question, &round->last_explained)))
		return;
	deliver(courier, &courier->findings, fetch_findings(courier->invocation, &round->question));
	round->findings_due_ms = start + FINDINGS_SHARE * (monotonic_ms() - start);
	question_clear(&round->last_explained);
	round->last_explained = question_copy(&round->question);
}

/* Returns how long to rest. */
static int64_t make_round(struct courier *courier, struct round *round)
{
	char *notice = round->enablings != round->question.enablings
			       ? enable_collectors(courier->invocation)
			       : NULL;
	struct answers *figures = fetch_figures(courier->invocation, &round->question);
	bool has_daemon = figures->status->result;

	round->enablings = round->question.enablings;
	figures->notice = notice;
	if (deliver(courier, &courier->figures, figures) && has_daemon)
		explain(courier, round);
	return has_daemon ? refresh_ms(&round->question) : REFRESH_MS;
}

static void *run(void *argument)
{
	struct courier *courier = argument;
	struct round round = { 0 };

	pthread_mutex_lock(&courier->lock);
	while (!courier->is_stopping) {
		question_clear(&round.question);
		round.question = question_copy(&courier->wanted);
		courier->is_new = false;
		courier->is_asking = true;
		pthread_mutex_unlock(&courier->lock);

		int64_t due = make_round(courier, &round) + monotonic_ms();
		struct timespec until = { due / 1000, due % 1000 * 1000000 };

		pthread_mutex_lock(&courier->lock);
		courier->is_asking = false;
		while (!courier->is_new && !courier->is_stopping &&
		       !pthread_cond_clockwait(&courier->changed, &courier->lock, CLOCK_MONOTONIC,
					       &until))
			continue;
	}
	pthread_mutex_unlock(&courier->lock);
	question_clear(&round.question);
	question_clear(&round.last_explained);
	return NULL;
}

struct courier *courier_start(struct invocation *invocation, const struct question *question)
{
	struct courier *courier = xcalloc(1, sizeof(*courier));
	sigset_t all, before;

	*courier = (struct courier){
		invocation,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.wanted = question_copy(question),
	};
	/* Signals, such as that of a resized terminal, are for the thread that draws. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	bool started =
		courier->wake_fd >= 0 && !pthread_create(&courier->thread, NULL, run, courier);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (started)
		return courier;
	question_clear(&courier->wanted);
	free(courier);
	return NULL;
}

void courier_ask(struct courier *courier, const struct question *question)
{
	pthread_mutex_lock(&courier->lock);
	if (!same_question(&courier->wanted, question)) {
		question_clear(&courier->wanted);
		courier->wanted = question_copy(question);
		courier->is_new = true;
		pthread_cond_signal(&courier->changed);
	}
	pthread_mutex_unlock(&courier->lock);
}

int courier_fd(const struct courier *courier)
{
	return courier->wake_fd;
}

static void take(struct courier *courier, struct answers **from, struct answers **to)
{
	pthread_mutex_lock(&courier->lock);

	struct answers *newer = *from;

	*from = NULL;
	pthread_mutex_unlock(&courier->lock);
	if (newer) {
		answers_free(*to);
		*to = newer;
	}
}

void courier_take(struct courier *courier, struct answers **figures, struct answers **findings)
{
	eventfd_t count;

	eventfd_read(courier->wake_fd, &count);
	take(courier, &courier->figures, figures);
	take(courier, &courier->findings, findings);
}

bool courier_stop(struct courier *courier)
{
	pthread_mutex_lock(&courier->lock);

	bool is_asking = courier->is_asking;

	courier->is_stopping = true;
	pthread_cond_signal(&courier->changed);
	pthread_mutex_unlock(&courier->lock);
	if (is_asking)
		return false;
	pthread_join(courier->thread, NULL);
	close(courier->wake_fd);
	question_clear(&courier->wanted);
	answers_free(courier->figures);
	answers_free(courier->findings);
	free(courier);
	return true;
}
