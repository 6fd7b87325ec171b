// SPDX-License-Identifier: MIT
#include "client/top/paint.h"

#include "client/lib/text.h"
#include "proto/memory.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#define ESCAPE_DELAY_MS 25

static SCREEN *screen;
static bool is_utf8, is_faded;
static attr_t inks[] = {
	[INK_PLAIN] = A_NORMAL, [INK_BOLD] = A_BOLD,    [INK_DIM] = A_DIM,
	[INK_BAR] = A_REVERSE,  [INK_CHART] = A_NORMAL, [INK_WARNING] = A_NORMAL,
	[INK_ALERT] = A_BOLD,
};

static void add_colour(enum ink ink, short colour)
{
	init_pair((short)ink, colour, -1);
	inks[ink] |= COLOR_PAIR(ink);
}

bool paint_start(void)
{
	const char *no_colour = getenv("NO_COLOR");

	/* Only the character set: numbers keep their decimal point. */
	setlocale(LC_CTYPE, "");
	is_utf8 = text_equal(nl_langinfo(CODESET), "UTF-8");
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		return false;
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	curs_set(0);
	set_escdelay(ESCAPE_DELAY_MS);
	if (has_colors() && !(no_colour && *no_colour)) {
		start_color();
		use_default_colors();
		add_colour(INK_CHART, COLOR_CYAN);
		add_colour(INK_WARNING, COLOR_YELLOW);
		add_colour(INK_ALERT, COLOR_RED);
	}
	return true;
}

void paint_fade(bool faded)
{
	is_faded = faded;
}

void paint_stop(void)
{
	endwin();
	delscreen(screen);
}

char *displayable(const char *text)
{
	char *safe = text_safe(text);

	if (is_utf8)
		return safe;
	char *ascii = xstrdup("");

	for (const unsigned char *at = (const unsigned char *)safe; *at; at++)
		text_append(&ascii, *at < 0x80 ? "%c" : "\\x%02x", *at);
	free(safe);
	return ascii;
}

static void put(int line, int column, int width, enum ink ink, const char *fitted)
{
	attrset(is_faded ? inks[INK_DIM] | (inks[ink] & A_REVERSE) : inks[ink]);
	if (mvaddstr(line, column, fitted) == OK)
		printw("%*s", width - (int)text_width(fitted), "");
}

void paint_field(int line, int column, int width, enum ink ink, const char *text)
{
	if (width > COLS - column)
		width = COLS - column;
	if (width <= 0)
		return;
	char *shown = displayable(text);
	char *fitted = text_fit(shown, (size_t)width);

	put(line, column, width, ink, fitted);
	free(fitted);
	free(shown);
}

void paint_line(int line, enum ink ink, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = text_vformat(format, args);
	va_end(args);

	char *shown = displayable(text);

	shown[text_prefix_length(shown, (size_t)COLS)] = '\0';
	put(line, 0, COLS, ink, shown);
	free(shown);
	free(text);
}

void wrap_text(cJSON *lines, int indent, const char *text)
{
	char *shown = displayable(text);

	for (const char *rest = shown; *rest; rest += strspn(rest, " ")) {
		size_t length = text_line_length(rest, COLS > indent ? (size_t)(COLS - indent) : 0);
		char *line = xasprintf("%*s%.*s", indent, "", (int)length, rest);

		cJSON_AddItemToArray(lines, cJSON_CreateString(line));
		free(line);
		rest += length;
	}
	free(shown);
}

void paint_scrolled(const cJSON *lines, size_t *scroll, int first, int last)
{
	int hidden = cJSON_GetArraySize(lines) - (last - first + 1);

	if ((long)*scroll > hidden)
		*scroll = hidden > 0 ? (size_t)hidden : 0;
	for (const cJSON *line = cJSON_GetArrayItem(lines, (int)*scroll); line && first <= last;
	     line = line->next)
		paint_line(first++, *line->valuestring == ' ' ? INK_PLAIN : INK_BAR, "%s",
			   line->valuestring);
}

static const char *pick(const char *const *glyphs, size_t count, double level)
{
	return glyphs[level >= 1 ? count - 1 : level > 0 ? (size_t)(level * (double)count) : 0];
}

const char *spark_glyph(double level)
{
	static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const plain[] = { "_", "-", "=", "#" };

	return is_utf8 ? pick(blocks, ARRAY_SIZE(blocks), level)
		       : pick(plain, ARRAY_SIZE(plain), level);
}

const char *shade_glyph(double level)
{
	static const char *const blocks[] = { "░", "▒", "▓", "█" };
	static const char *const plain[] = { ":", "+", "*", "#" };

	return pick(is_utf8 ? blocks : plain, ARRAY_SIZE(blocks), level);
}

const char *unmeasured_glyph(void)
{
	return is_utf8 ? "·" : ".";
}

const cJSON *last_points(const cJSON *points, int count)
{
	int total = cJSON_GetArraySize(points);

	return cJSON_GetArrayItem(points, total > count ? total - count : 0);
}
