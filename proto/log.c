// SPDX-License-Identifier: MIT
#include "proto/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/label.h"
#include "proto/memory.h"

static const char *program = "iolensd";
static bool show_debug;
static bool (*outlet)(const char *line);
static bool outlet_is_journal;
static uint64_t lost_lines, lost_lines_said;

void log_set_program(const char *name)
{
	program = name;
}

void log_set_verbose(bool verbose)
{
	show_debug = verbose;
}

/* The variable is inherited, so it counts only if it names our own standard error. */
static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char identity[48];

	if (!stream || fstat(STDERR_FILENO, &status))
		return false;
	snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino);
	return strcmp(stream, identity) == 0;
}

void log_set_outlet(bool (*offer)(const char *line))
{
	outlet = offer;
	/* Asked once, since even fstat() can wait for a network filesystem. */
	outlet_is_journal = offer && stderr_is_journal();
}

static bool put_line(int priority, const char *text)
{
	char *line = (outlet ? outlet_is_journal : stderr_is_journal())
			     ? xasprintf("<%d>%s\n", priority, text)
			     : xasprintf("%s: %s%s\n", program,
					 priority == LOG_WARNING ? "warning: " : "", text);
	bool taken = !outlet || outlet(line);

	if (!outlet)
		fputs(line, stderr);
	free(line);
	return taken;
}

void log_say_lost(void)
{
	char text[96];

	if (lost_lines_said == lost_lines)
		return;
	snprintf(text, sizeof(text), "log lines lost while standard error took no more: %ju",
		 (uintmax_t)(lost_lines - lost_lines_said));
	if (put_line(LOG_WARNING, text))
		lost_lines_said = lost_lines;
}

uint64_t log_lost_lines(void)
{
	return lost_lines;
}

static bool is_control(const char *text)
{
	const unsigned char *bytes = (const unsigned char *)text;

	return bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

static void copy_inert(char *out, const char *text)
{
	while (*text) {
		size_t length = utf8_char_length(text);

		if (!length || is_control(text)) {
			out += sprintf(out, "\\x%02x", (unsigned char)*text++);
			continue;
		}
		out = mempcpy(out, text, length);
		text += length;
	}
	*out = '\0';
}

void log_message(int priority, const char *format, ...)
{
	int saved_errno = errno;
	va_list args;

	if (priority == LOG_DEBUG && !show_debug)
		return;
	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);

	size_t length = strlen(message);
	char *line = xcalloc(LABEL_SIZE(length), 1);

	if (length && message[length - 1] == '\n')
		message[length - 1] = '\0';
	copy_inert(line, message);
	log_say_lost();
	if (lost_lines_said != lost_lines || !put_line(priority, line))
		lost_lines++;
	free(line);
	free(message);
	errno = saved_errno;
}
