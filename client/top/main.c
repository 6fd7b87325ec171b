// SPDX-License-Identifier: MIT
/* iolens-top: the loop of drawing, and waiting for a key or an answer. */
#include "client/lib/moment.h"
#include "client/lib/print.h"
#include "client/lib/text.h"
#include "client/top/courier.h"
#include "client/top/paint.h"
#include "client/top/top.h"
#include "proto/memory.h"

#include <curses.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* From here on the keys decide the span, so it is taken out of the invocation. */
static int take_span(struct question *question, struct invocation *invocation)
{
	double now = unix_now(), start = 0;

	if (invocation->total)
		return usage_error(invocation, "top has no --window total: give a span such as 1h");
	if (invocation->start && invocation->end && invocation->window > 0)
		return usage_error(invocation, "give two of --start, --end and --window");
	question->window = invocation->window > 0 ? invocation->window : DEFAULT_WINDOW_SECONDS;
	if (invocation->end)
		parse_moment(invocation->end, now, &question->end);
	if (invocation->start && parse_moment(invocation->start, now, &start)) {
		if (invocation->window > 0)
			question->end = start + question->window;
		else
			question->window = (invocation->end ? question->end : now) - start;
	}
	if (question->window < 1)
		return usage_error(invocation, "the span must be a second or longer");
	invocation->window = 0;
	invocation->start = invocation->end = NULL;
	return 0;
}

/* A wrong filter or path will not come right by waiting. */
static const struct failure *lasting_failure(const struct answers *figures)
{
	const struct request *rows = figures->panes[PANE_FILESYSTEMS].rows;

	return rows && (rows->failure.code == RPC_INVALID_PARAMS ||
			rows->failure.code == FAILURE_BAD_PATH)
		       ? &rows->failure
		       : NULL;
}

static void take_answers(struct top *top, struct courier *courier)
{
	struct answers *newer = NULL;

	courier_take(courier, &newer, &top->findings);
	if (!newer)
		return;
	if (newer->question.screen != SCREEN_PANES && top->question.screen == SCREEN_PANES &&
	    top->figures) {
		answers_free(newer);
		return;
	}
	if (newer->question.screen == SCREEN_PANES) {
		answers_free(top->shelved);
		top->shelved = NULL;
	}
	if (newer->question.screen != SCREEN_PANES && top->figures &&
	    top->figures->question.screen == SCREEN_PANES)
		top->shelved = top->figures;
	else
		answers_free(top->figures);
	top->figures = newer;
	top_arrange(top);
	if (newer->notice) {
		free(top->notice);
		top->notice = top->figures->notice;
		top->figures->notice = NULL;
	}
}

/* Returns the failure that ended it, or NULL. */
static const struct failure *converse(struct top *top, struct courier *courier)
{
	while (!top->quit) {
		struct pollfd ready[] = { { STDIN_FILENO, POLLIN, 0 },
					  { courier_fd(courier), POLLIN, 0 } };
		bool is_first = !top->figures;

		draw_screen(top);
		poll(ready, ARRAY_SIZE(ready), -1);
		top->quit = ready[0].revents & (POLLHUP | POLLERR | POLLNVAL);
		if (ready[1].revents)
			take_answers(top, courier);
		if (is_first && top->figures && lasting_failure(top->figures))
			return lasting_failure(top->figures);
		for (int key; !top->quit && (key = getch()) != ERR;)
			top_press(top, key);
		top_fit_question(top);
		courier_ask(courier, &top->question);
	}
	return NULL;
}

static int show(struct top *top, struct invocation *invocation)
{
	if (!paint_start()) {
		print_error("cannot draw on this terminal: set TERM to its type, such as xterm");
		return EXIT_NO_ANSWER;
	}
	top_fit_question(top);

	struct courier *courier = courier_start(invocation, &top->question);
	const struct failure *failure = courier ? converse(top, courier) : NULL;

	paint_stop();
	if (!courier) {
		print_error("cannot start a thread: too many processes or open files");
		return EXIT_NO_ANSWER;
	}
	int status = failure ? invocation_fail(invocation, failure) : EXIT_ANSWERED;

	/* Quitting must not wait for a daemon that hangs, nor free what the thread is using. */
	if (!courier_stop(courier))
		_exit(status);
	return status;
}

static void top_clear(struct top *top)
{
	for (enum pane_id id = 0; id < PANE_COUNT; id++) {
		pane_clear(&top->panes[id]);
		free(top->panes[id].cursor_key);
	}
	question_clear(&top->question);
	answers_free(top->figures);
	answers_free(top->findings);
	answers_free(top->shelved);
	free(top->notice);
}

static int run_top(struct invocation *invocation)
{
	struct top top = { .invocation = invocation, .question.sort = COLUMN_P99 };
	int status = take_span(&top.question, invocation);

	if (status)
		return status;
	if (!isatty(STDIN_FILENO) || !output_is_terminal()) {
		print_error("top needs a terminal: for a pipe or a file, use `iolens --watch`");
		return EXIT_NO_ANSWER;
	}
	invocation->source->is_silent = true;
	status = show(&top, invocation);
	source_forget_questions(invocation->source);
	top_clear(&top);
	return status;
}

static const struct command top_command = {
	.name = "top",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Watch filesystems, disks and apps on a full screen",
	.details =
		"Findings come first, and w shows their processes and files. Enter opens a heat "
		"map,\n"
		"why and slow calls; Left, Right and t move through history; ? lists the keys.\n",
	.examples = "  iolens top\n"
		    "  iolens top unit=postgresql --window 10m\n",
	.takes = TAKES_FILTERS | TAKES_PATH | TAKES_TIME,
	.run = run_top,
};

int main(int argc, char **argv)
{
	return command_main(&top_command, argc - 1, argv + 1);
}
