// SPDX-License-Identifier: MIT
/* iolens-top: the loop of asking, drawing and waiting for a key. */
#include "client/lib/moment.h"
#include "client/lib/print.h"
#include "client/lib/text.h"
#include "client/top/paint.h"
#include "client/top/top.h"

#include <curses.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define REFRESH_MS 1000
#define LONGEST_REFRESH_MS 5000
#define REFRESHES_IN_A_WINDOW 600
/* Keys wait while the daemon is being asked. */
#define TOP_TIMEOUT_MS 3000

/* From here on the keys decide the span, so it is taken out of the invocation. */
static int take_span(struct top *top, struct invocation *invocation)
{
	double now = unix_now(), start = 0;

	if (invocation->total)
		return usage_error(invocation, "top has no --window total: give a span such as 1h");
	if (invocation->start && invocation->end && invocation->window > 0)
		return usage_error(invocation, "give two of --start, --end and --window");
	top->window = invocation->window > 0 ? invocation->window : DEFAULT_WINDOW_SECONDS;
	if (invocation->end)
		parse_moment(invocation->end, now, &top->end);
	if (invocation->start && parse_moment(invocation->start, now, &start)) {
		if (invocation->window > 0)
			top->end = start + top->window;
		else
			top->window = (invocation->end ? top->end : now) - start;
	}
	if (top->window < 1)
		return usage_error(invocation, "the span must be a second or longer");
	invocation->window = 0;
	invocation->start = invocation->end = NULL;
	return 0;
}

static void fetch(struct top *top)
{
	top_fetch(top, top->detail.name ? heat_map_width() : sparkline_width());
}

static bool terminal_is_gone(void)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };

	return poll(&input, 1, 0) > 0 && input.revents & (POLLHUP | POLLERR | POLLNVAL);
}

/* A long window changes slowly, and costs the daemon more. */
static int64_t refresh_ms(const struct top *top)
{
	int64_t ms = (int64_t)(top->window * 1000 / REFRESHES_IN_A_WINDOW);

	if (!top->status->result || ms < REFRESH_MS)
		return REFRESH_MS;
	return ms < LONGEST_REFRESH_MS ? ms : LONGEST_REFRESH_MS;
}

/* Returns when the screen needs new answers. */
static void take_keys(struct top *top)
{
	int64_t due = monotonic_ms() + refresh_ms(top);

	for (int64_t left = refresh_ms(top); left > 0 && !top->quit; left = due - monotonic_ms()) {
		draw_screen(top);
		timeout((int)left);

		int key = getch();

		if (key == ERR)
			top->quit = terminal_is_gone();
		else if (top_press(top, key))
			return;
	}
}

/* A wrong filter or path will not come right by waiting. */
static const struct failure *lasting_failure(const struct top *top)
{
	const struct failure *failure = &top->panes[PANE_FILESYSTEMS].latency->failure;

	return failure->code == RPC_INVALID_PARAMS || failure->code == FAILURE_BAD_PATH ? failure
											: NULL;
}

static int show(struct top *top)
{
	if (!paint_start()) {
		print_error("cannot draw on this terminal: set TERM to its type, such as xterm");
		return EXIT_NO_ANSWER;
	}
	fetch(top);

	const struct failure *failure = lasting_failure(top);

	while (!failure) {
		take_keys(top);
		if (top->quit)
			break;
		fetch(top);
	}
	paint_stop();
	return failure ? invocation_fail(top->invocation, failure) : EXIT_ANSWERED;
}

static int run_top(struct invocation *invocation)
{
	struct top top = { .invocation = invocation, .sort = COLUMN_P99 };
	int status = take_span(&top, invocation);

	if (status)
		return status;
	if (!isatty(STDIN_FILENO) || !output_is_terminal()) {
		print_error("top needs a terminal: for a pipe or a file, use `iolens --watch`");
		return EXIT_NO_ANSWER;
	}
	invocation->source->is_silent = true;
	status = show(&top);
	source_forget_questions(invocation->source);
	top_clear(&top);
	return status;
}

static const struct command top_command = {
	.name = "top",
	.synopsis = "[PATH] [FILTER...]",
	.summary = "Watch filesystems, disks and apps on a full screen",
	.details =
		"Enter opens a heat map, why and slow calls; Left and Right move through history;\n"
		"? lists the keys.\n",
	.examples = "  iolens top\n"
		    "  iolens top unit=postgresql.service --window 10m\n",
	.takes = TAKES_FILTERS | TAKES_PATH | TAKES_TIME,
	.timeout_ms = TOP_TIMEOUT_MS,
	.run = run_top,
};

int main(int argc, char **argv)
{
	return command_main(&top_command, argc - 1, argv + 1);
}
