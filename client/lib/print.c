// SPDX-License-Identifier: MIT
#include "client/lib/print.h"

#include "client/lib/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *const style_codes[] = {
	[STYLE_HEADING] = "1",
	[STYLE_DIM] = "2",
	[STYLE_WARNING] = "33",
	[STYLE_ALERT] = "1;31",
};

bool output_is_terminal(void)
{
	static int known = -1;

	if (known < 0)
		known = isatty(STDOUT_FILENO) && !text_equal(getenv("TERM"), "dumb");
	return known;
}

size_t output_width(void)
{
	struct winsize size;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) ? 0 : size.ws_col;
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

static void put_styled(enum style style, char *safe)
{
	if (style != STYLE_PLAIN && wants_colour())
		printf("\033[%sm%s\033[0m", style_codes[style], safe);
	else
		fputs(safe, stdout);
	free(safe);
}

void print_text(enum style style, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	put_styled(style, format_safe(format, args));
	va_end(args);
}

void print_line(enum style style, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	put_styled(style, format_safe(format, args));
	va_end(args);
	putchar('\n');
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
	fflush(stdout);
	fprintf(stderr, "iolens: %s%s\n", prefix, safe);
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
