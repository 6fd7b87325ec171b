// SPDX-License-Identifier: MIT
#include "daemon/answers/watch/watcher.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/method.h"
#include "daemon/answers/watch/gate.h"
#include "daemon/answers/watch/tracking.h"
#include "proto/json.h"
#include "proto/memory.h"

/* In ticks, from one look to the next. */
#define SOONEST_GAP 2
#define OPEN_GAP 5
#define LONGEST_URGENT_GAP 15
#define LONGEST_GAP 60
#define ROUTINE_GAP 300
#define FORGIVE_TICKS 120
#define MOST_FALSE_ALARMS 11

/* In seconds. A short one follows the cause closely; the usual one finds what is mild. */
#define SHORT_WINDOW 15
#define USUAL_WINDOW 60

struct watcher {
	struct recording *recording;
	struct gate gate;
	unsigned int ticks_since_look;
	unsigned int false_alarms; /* lately: each makes the next one wait longer */

	bool looking;
	struct reply reply;
	struct moment asked;
};

struct watcher *watcher_new(struct recording *recording)
{
	struct watcher *watcher = xcalloc(1, sizeof(*watcher));

	watcher->recording = recording;
	return watcher;
}

static void drop_look(struct watcher *watcher)
{
	if (watcher->reply.job.release)
		watcher->reply.job.release(watcher->reply.job.state);
	buffer_release(&watcher->reply.result);
	watcher->reply = (struct reply){ 0 };
	watcher->looking = false;
}

void watcher_free(struct watcher *watcher)
{
	if (!watcher)
		return;
	drop_look(watcher);
	gate_release(&watcher->gate);
	free(watcher);
}

static void conclude(struct watcher *watcher, struct rpc_error *error)
{
	struct recording *recording = watcher->recording;
	const struct buffer *text = &watcher->reply.result;
	cJSON *answer = error->code ? NULL : json_parse_exact(text->data, text->length);
	uint64_t news = recording->findings.news;

	tracking_update(recording, answer, watcher->asked);
	if (board_open_count(&recording->findings))
		watcher->false_alarms = 0;
	cJSON_Delete(answer);
	rpc_error_clear(error);
	drop_look(watcher);
	if (recording->findings.news != news && recording->on_news)
		recording->on_news(NEWS_OF_FINDING);
}

/* `why` gives each place's worst episode, so one that has ended would hide a lesser, later one. */
static uint64_t window_for(const struct finding_board *board, uint64_t now_ns)
{
	uint64_t window = USUAL_WINDOW;
	bool all_in_sight = board_open_count(board);

	for (size_t i = 0; i < board->count; i++) {
		const struct followed_finding *followed = board->all[i];

		if (followed->ended_ns)
			window = MIN(window, (now_ns - followed->until_ns) / NS_PER_SECOND);
		else if (followed->missed)
			all_in_sight = false;
	}
	return all_in_sight ? SHORT_WINDOW : MAX(window, SHORT_WINDOW);
}

static void begin_look(struct watcher *watcher, struct moment now)
{
	cJSON *params = cJSON_CreateObject();
	struct request request = { .params = params,
				   .now = now,
				   .recording = watcher->recording,
				   .max_reply_bytes = UINT32_MAX };
	struct rpc_error error = { 0 };

	cJSON_AddNumberToObject(params, "window",
				(double)window_for(&watcher->recording->findings, now.mono_ns));
	cJSON_AddTrueToObject(params, "redact");
	if (watcher->gate.alarm >= ALARM_RISEN && watcher->false_alarms < MOST_FALSE_ALARMS)
		watcher->false_alarms++;
	gate_reset(&watcher->gate);
	watcher->ticks_since_look = 0;
	watcher->asked = now;
	watcher->looking = true;
	if (why_method.call(&request, &watcher->reply, &error) || !watcher->reply.job.step)
		conclude(watcher, &error);
	cJSON_Delete(params);
}

static bool look_is_due(const struct watcher *watcher, bool any_open)
{
	unsigned int patience = SOONEST_GAP + watcher->false_alarms * watcher->false_alarms / 2;
	unsigned int ticks = watcher->ticks_since_look;

	if (any_open)
		return ticks >= OPEN_GAP;
	switch (watcher->gate.alarm) {
	case ALARM_URGENT:
		return ticks >= MIN(patience, LONGEST_URGENT_GAP);
	case ALARM_RISEN:
		return ticks >= MIN(patience, LONGEST_GAP);
	case ALARM_BUSY:
		return ticks >= ROUTINE_GAP;
	case ALARM_NONE:
		break;
	}
	return false;
}

bool watcher_tick(struct watcher *watcher, struct moment now)
{
	bool any_open = board_open_count(&watcher->recording->findings);

	/* An incident that became usual would raise no alarm the next time. */
	gate_tick(&watcher->gate, watcher->recording, !any_open);
	if (watcher->false_alarms && watcher->gate.tick % FORGIVE_TICKS == 0)
		watcher->false_alarms--;
	watcher->ticks_since_look = MIN(watcher->ticks_since_look + 1, ROUTINE_GAP);
	if (!watcher->looking && look_is_due(watcher, any_open))
		begin_look(watcher, now);
	return watcher->looking;
}

bool watcher_work(struct watcher *watcher)
{
	struct reply *reply = &watcher->reply;
	struct rpc_error error = { 0 };

	if (watcher->looking && reply->job.step(reply->job.state, &reply->result, &error) <= 0)
		conclude(watcher, &error);
	return watcher->looking;
}
