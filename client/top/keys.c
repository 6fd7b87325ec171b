// SPDX-License-Identifier: MIT
#include "client/lib/format.h"
#include "client/lib/moment.h"
#include "client/lib/text.h"
#include "client/top/top.h"
#include "proto/memory.h"
#include "proto/names.h"

#include <curses.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define ESCAPE 27
#define DELETE 127
#define PAGE 10
/* On a screen with fewer, three panes take their turn with the other three. */
#define LINES_FOR_ALL_PANES 40

static const double windows[] = { 10, 60, 300, 600, 1800, 3600, 7200, 21600, 86400 };
/* Those that a disk has too come first. */
static const char *const ops[] = { NULL,      "read",   "write",  "fsync",           "open",
				   "getattr", "unlink", "rename", OTHER_OPS(AS_NAME) };

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == DELETE || key == '\b';
}

static void set_notice(struct top *top, char *notice)
{
	free(top->notice);
	top->notice = notice;
}

/* Stops where history begins, and follows the present again on reaching it. */
static void travel_to(struct top *top, double end, bool forwards)
{
	double first = top->figures ? top->figures->history_start + 1 : 0;

	end = floor(end);
	if (end < first) {
		end = ceil(first);
		set_notice(top, xasprintf("History begins at %s.", format_clock(first - 1).text));
	}
	top->question.end = forwards && end >= unix_now() - 1 ? 0 : end;
}

static void travel(struct top *top, double seconds)
{
	travel_to(top, (top->question.end > 0 ? top->question.end : unix_now()) + seconds,
		  seconds > 0);
}

/* It comes in the middle of the window, since what led up to it matters too. */
static void go_to_typed_time(struct top *top)
{
	double moment;

	if (parse_moment(top->time, unix_now(), &moment))
		travel_to(top, moment + top->question.window / 2, true);
	else if (*top->time)
		set_notice(top, xstrdup("No such time: try 14:05, -2h or yesterday 03:00."));
}

static void type(struct top *top, int key)
{
	char *text = top->prompt == PROMPT_TIME ? top->time : top->question.search;
	size_t length = strlen(text);

	if (key == ESCAPE) {
		length = 0;
	} else if (is_backspace(key)) {
		/* Back to the first byte of the last character. */
		while (length && (text[--length] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key <= 0xff && length + 1 < LONGEST_TYPED) {
		text[length++] = (char)key;
	}
	text[length] = '\0';
	if (top->prompt == PROMPT_TIME && is_enter(key))
		go_to_typed_time(top);
	if (key == ESCAPE || is_enter(key))
		top->prompt = PROMPT_NONE;
}

static void put_cursor(struct pane *pane, long place)
{
	if (!pane->count)
		return;
	pane->cursor = place < 0                     ? 0
		       : (size_t)place < pane->count ? (size_t)place
						     : pane->count - 1;
	free(pane->cursor_key);
	pane->cursor_key =
		pane->entries[pane->cursor].key ? xstrdup(pane->entries[pane->cursor].key) : NULL;
}

/* A single step past either end of a pane goes on in the next one that has entries. */
static void move_cursor(struct top *top, int by)
{
	struct pane *pane = &top->panes[top->focus];
	long place = (long)pane->cursor + by;

	if (top->shows_help || top->question.screen != SCREEN_PANES) {
		size_t *scroll = top->shows_help ? &top->help_scroll : &top->scroll;

		*scroll = (long)*scroll + by < 0 ? 0 : (size_t)((long)*scroll + by);
		return;
	}
	if (abs(by) == 1 && (place < 0 || (size_t)place >= pane->count)) {
		for (int id = (int)top->focus + by; id >= 0 && id < PANE_COUNT; id += by) {
			if (!top->panes[id].count)
				continue;
			top->focus = (enum pane_id)id;
			put_cursor(&top->panes[id], by > 0 ? 0 : (long)top->panes[id].count);
			return;
		}
	}
	put_cursor(pane, place);
}

static void open_screen(struct top *top, enum screen_id screen)
{
	question_clear(&top->question);
	top->question.screen = screen;
	top->scroll = 0;
	if (screen == SCREEN_PANES && top->shelved) {
		answers_free(top->figures);
		top->figures = top->shelved;
		top->shelved = NULL;
	}
}

static void open_entry(struct top *top)
{
	struct pane *pane = &top->panes[top->focus];
	struct question *question = &top->question;

	if (!pane->count || !pane->entries[pane->cursor].key)
		return;
	const char *instance = json_text(top->figures->status->result, "instance");

	put_cursor(pane, (long)pane->cursor);
	open_screen(top, SCREEN_ENTRY);
	question->pane = top->focus;
	question->name = xstrdup(pane->entries[pane->cursor].name);
	question->key = xstrdup(pane->entries[pane->cursor].key);
	question->instance = xstrdup(instance ? instance : "");
}

static void zoom(struct top *top, bool out)
{
	double next = top->question.window;

	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		double window = windows[out ? ARRAY_SIZE(windows) - 1 - i : i];

		if (out ? window > top->question.window : window < top->question.window)
			next = window;
	}
	top->question.window = next;
}

static void next_op(struct top *top)
{
	size_t now = 0;

	while (ops[now] != top->question.op)
		now++;
	top->question.op = ops[(now + 1) % ARRAY_SIZE(ops)];
}

static bool press_to_move(struct top *top, int key)
{
	if (key == KEY_UP || key == 'k' || key == KEY_DOWN || key == 'j')
		move_cursor(top, key == KEY_UP || key == 'k' ? -1 : 1);
	else if (key == KEY_PPAGE || key == KEY_NPAGE)
		move_cursor(top, (key == KEY_PPAGE ? -1 : 1) * MIN(PAGE, LINES / 2));
	else
		return false;
	return true;
}

static bool press_for_time(struct top *top, int key)
{
	struct question *question = &top->question;

	if (key == KEY_LEFT || key == 'h' || key == KEY_RIGHT || key == 'l')
		travel(top, ceil(question->window / 2) * (key == KEY_LEFT || key == 'h' ? -1 : 1));
	else if (key == '[' || key == ']')
		travel(top, question->window * (key == '[' ? -PAGE : PAGE));
	else if (key == ' ' && !(question->end > 0))
		travel(top, 0);
	else if (key == ' ' || key == 'n' || key == KEY_END)
		question->end = 0;
	else if (key == '+' || key == '=' || key == '-')
		zoom(top, key != '-');
	else if (key == 't')
		top->prompt = PROMPT_TIME;
	else
		return false;
	*top->time = '\0';
	return true;
}

static bool press_anywhere(struct top *top, int key)
{
	/* m is for mounts. */
	static const char pane_keys[PANE_COUNT + 1] = "mdaupf";
	const char *pane_key = key > 0 && key < 0x80 ? strchr(pane_keys, key) : NULL;

	if (key == '?' || key == KEY_F(1)) {
		top->shows_help = true;
		top->help_scroll = 0;
	} else if (key == 'q') {
		top->quit = true;
	} else if (key == 'o') {
		next_op(top);
	} else if (key == 'w') {
		open_screen(top, SCREEN_FINDINGS);
	} else if (key == 'e' && top->figures && top_can_enable(top)) {
		top->question.enablings++;
	} else if (pane_key) {
		open_screen(top, SCREEN_PANES);
		top->focus = (enum pane_id)(pane_key - pane_keys);
	} else if (top->question.screen != SCREEN_PANES && (key == ESCAPE || is_backspace(key))) {
		open_screen(top, SCREEN_PANES);
	} else {
		return false;
	}
	return true;
}

static void press_in_panes(struct top *top, int key)
{
	if (is_enter(key))
		open_entry(top);
	else if (key == '\t' || key == KEY_BTAB)
		top->focus = (top->focus + (key == '\t' ? 1 : PANE_COUNT - 1)) % PANE_COUNT;
	else if (key == 's')
		top->question.sort = (top->question.sort + 1) % SORTED_COLUMNS;
	else if (key == 'r')
		top->reversed = !top->reversed;
	else if (key == '/')
		top->prompt = PROMPT_SEARCH;
	else if (key == ESCAPE)
		*top->question.search = '\0';
}

void top_press(struct top *top, int key)
{
	if (key == KEY_RESIZE)
		return;
	set_notice(top, NULL);
	if (top->prompt)
		type(top, key);
	else if (press_to_move(top, key))
		return;
	else if (top->shows_help)
		top->shows_help = false;
	else if (!press_for_time(top, key) && !press_anywhere(top, key) &&
		 top->question.screen == SCREEN_PANES)
		press_in_panes(top, key);
	top_arrange(top);
}

void top_fit_question(struct top *top)
{
	struct question *question = &top->question;
	bool has_room = LINES >= LINES_FOR_ALL_PANES;

	question->first_pane = has_room || top->focus < PANE_UNITS ? PANE_FILESYSTEMS : PANE_UNITS;
	question->end_pane = has_room || top->focus >= PANE_UNITS ? PANE_COUNT : PANE_UNITS;
	question->steps = question->screen == SCREEN_ENTRY ? heat_map_width() : sparkline_width();
}
