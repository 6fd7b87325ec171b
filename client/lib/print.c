// SPDX-License-Identifier: MIT
#include "client/lib/print.h"

#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

static const char *const style_codes[] = {
	[STYLE_HEADING] = "1",
	[STYLE_DIM] = "2",
	[STYLE_WARNING] = "33",
	[STYLE_ALERT] = "1;31",
};

/* The line that is being written. */
struct line {
	size_t column, indent;
};

static struct line output_line;

bool output_is_terminal(void)
{
	static int known = -1;

	if (known < 0)
		known = isatty(STDOUT_FILENO) && !text_equal(getenv("TERM"), "dumb");
	return known;
}

static size_t width_of(FILE *stream)
{
	struct winsize size;

	return ioctl(fileno(stream), TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

size_t output_width(void)
{
	return width_of(stdout);
}

static bool wants_colour(void)
{
	const char *no_colour = getenv("NO_COLOR");

	return !(no_colour && *no_colour) && output_is_terminal();
}

__attribute__((format(printf, 1, 0))) static char *format_safe(const char *format, va_list args)
{
	char *text = text_vformat(format, args);
	char *safe = text_safe(text);

	free(text);
	return safe;
}

static void put_styled(FILE *stream, enum style style, const char *safe, size_t length)
{
	if (length && style != STYLE_PLAIN && wants_colour())
		fprintf(stream, "\033[%sm%.*s\033[0m", style_codes[style], (int)length, safe);
	else
		fwrite(safe, 1, length, stream);
}

/* On a terminal it breaks between words, and goes on at the line's indent. Takes `safe`. */
static void put_prose(FILE *stream, struct line *line, enum style style, char *safe)
{
	size_t width = width_of(stream);
	const char *rest = safe;

	if (!line->column)
		line->indent = MIN(strspn(safe, " "), width / 2);
	while (width && line->column + text_width(rest) > width) {
		size_t room = width - MIN(line->column, width);
		size_t length = text_line_length(rest, room);

		if (line->column > line->indent &&
		    (room < 2 || (rest[length] && rest[length] != ' ')))
			length = 0;
		put_styled(stream, style, rest, length);
		rest += length + strspn(rest + length, " ");
		if (!*rest)
			break;
		fprintf(stream, "\n%*s", (int)line->indent, "");
		line->column = line->indent;
	}
	put_styled(stream, style, rest, strlen(rest));
	line->column += text_width(rest);
	free(safe);
}

void print_cell(enum style style, const char *safe)
{
	put_styled(stdout, style, safe, strlen(safe));
}

void print_text(enum style style, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	put_prose(stdout, &output_line, style, format_safe(format, args));
	va_end(args);
}

void print_line(enum style style, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	put_prose(stdout, &output_line, style, format_safe(format, args));
	va_end(args);
	putchar('\n');
	output_line = (struct line){ 0 };
}

void print_json(const cJSON *value)
{
	char *text = json_print_exact(value);

	/* JSON allows DEL, the C1 controls and direction marks as they are; terminals obey them. */
	for (const char *at = text; *at;) {
		uint32_t character;
		size_t length = text_decode(at, &character);

		if (length && !character_is_active(character))
			fwrite_unlocked(at, 1, length, stdout);
		else
			printf("\\u%04x", length ? character : 0xfffd);
		at += length ? length : 1;
	}
	putchar('\n');
	free(text);
}

static void put_message(const char *prefix, char *safe)
{
	struct line line = { .column = 0 };

	fflush(stdout);
	if (width_of(stderr)) {
		put_prose(stderr, &line, STYLE_PLAIN, xasprintf("iolens: %s%s", prefix, safe));
		fputc('\n', stderr);
	} else {
		/* In one write, so that a log shared with other programs keeps it whole. */
		fprintf(stderr, "iolens: %s%s\n", prefix, safe);
	}
	free(safe);
}

void print_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	put_message("", format_safe(format, args));
	va_end(args);
}

void print_warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	put_message("warning: ", format_safe(format, args));
	va_end(args);
}
