// SPDX-License-Identifier: MIT
#include "client/lib/filter.h"
#include "client/lib/moment.h"
#include "client/lib/text.h"
#include "client/top/top.h"
#include "proto/label.h"
#include "proto/memory.h"
#include "proto/names.h"

#include <curses.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ESCAPE 27
#define DELETE 127
#define PAGE 10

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

static void type_search(struct top *top, int key)
{
	size_t length = strlen(top->search);

	if (key == ESCAPE) {
		length = 0;
	} else if (is_backspace(key)) {
		/* Back to the first byte of the last character. */
		while (length && (top->search[--length] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key <= 0xff && length + 1 < sizeof(top->search)) {
		top->search[length++] = (char)key;
	}
	top->search[length] = '\0';
	top->typing = key != ESCAPE && !is_enter(key);
	top_arrange(top);
}

static void put_cursor(struct pane *pane, long place)
{
	if (!pane->count)
		return;
	pane->cursor = place < 0                     ? 0
		       : (size_t)place < pane->count ? (size_t)place
						     : pane->count - 1;
	free(pane->cursor_key);
	pane->cursor_key = xstrdup(pane->entries[pane->cursor].key);
}

/* A single step past either end of a pane goes on in the next one that has entries. */
static void move_cursor(struct top *top, int by)
{
	struct pane *pane = &top->panes[top->focus];
	long place = (long)pane->cursor + by;

	if (top->detail.name) {
		place = (long)top->detail.scroll + by;
		top->detail.scroll = place < 0 ? 0 : (size_t)place;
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

static void open_detail(struct top *top)
{
	struct pane *pane = &top->panes[top->focus];

	if (top->detail.name || !pane->count)
		return;
	put_cursor(pane, (long)pane->cursor);
	top->detail = (struct detail){
		.pane = top->focus,
		.name = xstrdup(pane->entries[pane->cursor].name),
		.label = pane_kinds[top->focus].label,
		.pattern = pattern_of_literal(pane->entries[pane->cursor].key),
	};
}

/* Stops where history begins, and follows the present again on reaching it. */
static void travel(struct top *top, double seconds)
{
	const struct source *source = top->invocation->source;
	double now = unix_now(), first = fmin(status_history_start(top->status->result),
					      status_history_start(source->files_status)) +
					 1;
	double end = floor((top->end > 0 ? top->end : now) + seconds);

	if (end < first)
		end = ceil(first);
	top->end = seconds > 0 && end >= now - 1 ? 0 : end;
}

static void zoom(struct top *top, bool out)
{
	double next = top->window;

	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		double window = windows[out ? ARRAY_SIZE(windows) - 1 - i : i];

		if (out ? window > top->window : window < top->window)
			next = window;
	}
	top->window = next;
}

static void next_op(struct top *top)
{
	size_t now = 0;

	while (ops[now] != top->op)
		now++;
	top->op = ops[(now + 1) % ARRAY_SIZE(ops)];
}

static bool press_for_other_answers(struct top *top, int key)
{
	if (key == KEY_LEFT || key == 'h' || key == KEY_RIGHT || key == 'l')
		travel(top, ceil(top->window / 2) * (key == KEY_LEFT || key == 'h' ? -1 : 1));
	else if (key == '[' || key == ']')
		travel(top, top->window * (key == '[' ? -PAGE : PAGE));
	else if (key == ' ' && !(top->end > 0))
		travel(top, 0);
	else if (key == ' ' || key == 'n' || key == KEY_END)
		top->end = 0;
	else if (key == '+' || key == '=' || key == '-')
		zoom(top, key != '-');
	else if (key == 'o')
		next_op(top);
	else if (key == 's')
		top->sort = (top->sort + 1) % COLUMN_COUNT;
	else if (is_enter(key))
		open_detail(top);
	else if (top->detail.name && (key == ESCAPE || is_backspace(key)))
		top_close_detail(top);
	else
		return false;
	return true;
}

static void press_for_same_answers(struct top *top, int key)
{
	if (key == KEY_UP || key == 'k' || key == KEY_DOWN || key == 'j')
		move_cursor(top, key == KEY_UP || key == 'k' ? -1 : 1);
	else if (key == KEY_PPAGE || key == KEY_NPAGE)
		move_cursor(top, key == KEY_PPAGE ? -PAGE : PAGE);
	else if (key == '?' || key == KEY_F(1))
		top->shows_help = true;
	else if (key == 'q')
		top->quit = true;
	else if (top->detail.name)
		return;
	else if (key == '\t' || key == KEY_BTAB)
		top->focus = (top->focus + (key == '\t' ? 1 : PANE_COUNT - 1)) % PANE_COUNT;
	else if (key == 'r')
		top->reversed = !top->reversed;
	else if (key == '/')
		top->typing = true;
	else if (key == ESCAPE)
		top->search[0] = '\0';
	top_arrange(top);
}

bool top_press(struct top *top, int key)
{
	if (key == KEY_RESIZE)
		return true;
	if (top->typing)
		type_search(top, key);
	else if (top->shows_help)
		top->shows_help = false;
	else if (press_for_other_answers(top, key))
		return true;
	else
		press_for_same_answers(top, key);
	return false;
}
