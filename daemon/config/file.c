// SPDX-License-Identifier: MIT
/* From a config file's bytes to its sections, keys and values. */
#include <errno.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config/keys.h"
#include "daemon/config/values.h"
#include "proto/label.h"
#include "proto/memory.h"

#define MAX_FILE_BYTES (1 << 20)
#define NOT_A_SETTING                                                                              \
	"this line is not a setting; write key = value, [section], or # before a comment"

struct reader {
	struct draft draft;
	char *rest;
	char *line;
	int line_number;
	char *problem;
};

/* What editors and web pages put in place of plain characters. */
static const struct {
	const char *fancy, *plain;
} lookalikes[] = {
	{ "\r\n", "\n" },   { "\r", "\n" },    { "\ufeff", "" },
	{ "\u200b", "" },   { "\u00a0", " " }, { "\u201c", "\"" },
	{ "\u201d", "\"" }, { "\u2018", "'" }, { "\u2019", "'" },
};

static void make_plain(char *text)
{
	char *out = text;

	while (*text) {
		size_t i = 0;

		while (i < ARRAY_SIZE(lookalikes) &&
		       strncmp(text, lookalikes[i].fancy, strlen(lookalikes[i].fancy)) != 0)
			i++;
		if (i == ARRAY_SIZE(lookalikes)) {
			*out++ = *text++;
			continue;
		}
		text += strlen(lookalikes[i].fancy);
		out = mempcpy(out, lookalikes[i].plain, strlen(lookalikes[i].plain));
	}
	*out = '\0';
}

/* inih reports no section that has no keys, and ignores whatever follows the bracket. */
static char *tidy_heading(char *line)
{
	char *closing = strchr(line, ']');

	if (!closing)
		return xstrdup(
			"the section's name has no closing bracket; write it as in [daemon]");
	if (!strchr("#;", *trim(closing + 1)))
		return xstrdup(
			"there is text after the section's name; move it to a line of its own");
	*closing = '\0';

	char *name = unquote(trim(line + 1));
	char *problem = draft_check_section(name);
	size_t length = strlen(name);

	memmove(line + 1, name, length + 1);
	memcpy(line + 1 + length, "]", 2);
	return problem;
}

static char *check_line(char *line)
{
	if (line[utf8_valid_length(line)])
		return xstrdup("this line is not UTF-8; save the file as UTF-8");
	if (*line == '[')
		return tidy_heading(line);
	return *line && !strpbrk(line, "=:") ? xstrdup(NOT_A_SETTING) : NULL;
}

/*
 * Hands inih lines without indentation, which it would read as a continuation. Its buffer has a
 * size fixed when it was built, so it gets a line only up to the value, which on_setting() takes
 * from the whole line.
 */
static char *read_line(char *buffer, int size, void *context)
{
	struct reader *reader = context;

	if (!reader->rest || reader->problem)
		return NULL;
	reader->line = strsep(&reader->rest, "\n");
	reader->line_number++;
	cut_comment(reader->line);
	reader->line = trim(reader->line);
	reader->problem = check_line(reader->line);

	/* A key that is cut here is too long to be a valid one. */
	int key_length = (int)strcspn(reader->line, "=:");
	bool is_setting = reader->line[key_length];

	snprintf(buffer, (size_t)size, "%.*s%s\n", key_length < size - 4 ? key_length : size - 4,
		 reader->line, is_setting ? "=" : "");
	return reader->problem ? NULL : buffer;
}

static int on_setting(void *context, const char *section, const char *key, const char *unused)
{
	struct reader *reader = context;
	char *value = trim(reader->line + strcspn(reader->line, "=:") + 1);
	char *name = xstrdup(key);

	reader->problem = draft_set(&reader->draft, section, unquote(name), value);
	free(name);
	return 1;
}

struct config *config_parse(const char *file_name, const char *text, size_t length, char **problem)
{
	if (memchr(text, '\0', length)) {
		*problem = xasprintf("%s: this is UTF-16, or not text at all; save it as UTF-8",
				     file_name);
		return NULL;
	}

	char *copy = memcpy(xcalloc(length + 1, 1), text, length);
	struct reader reader = { .draft.config = config_defaults(), .rest = copy };

	make_plain(copy);

	int wrong_line = ini_parse_stream(read_line, &reader, on_setting, &reader);

	free(copy);
	if (!wrong_line && !reader.problem)
		return reader.draft.config;
	*problem = xasprintf("%s:%d: %s", file_name, wrong_line ? wrong_line : reader.line_number,
			     wrong_line ? NOT_A_SETTING : reader.problem);
	free(reader.problem);
	config_free(reader.draft.config);
	return NULL;
}

static struct config *unreadable(const char *path, char **problem)
{
	*problem = xasprintf("cannot read %s: %s; %s", path, strerror(errno),
			     errno == EACCES ? "let the user that runs iolensd read it"
					     : "name a config file with --config");
	return NULL;
}

struct config *config_load(const char *path, char **problem)
{
	const char *name = path ? path : CONFIG_DEFAULT_PATH;
	FILE *file = fopen(name, "re");
	struct config *config = NULL;

	if (!file)
		return !path && errno == ENOENT ? config_defaults() : unreadable(name, problem);

	char *text = xreallocarray(NULL, MAX_FILE_BYTES + 1, 1);
	size_t length = fread(text, 1, MAX_FILE_BYTES + 1, file);

	if (ferror(file))
		unreadable(name, problem);
	else if (length > MAX_FILE_BYTES)
		*problem =
			xasprintf("%s is larger than 1MiB; check that it is the config file", name);
	else
		config = config_parse(name, text, length, problem);
	free(text);
	fclose(file);
	return config;
}
