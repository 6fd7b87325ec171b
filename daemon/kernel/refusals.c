// SPDX-License-Identifier: MIT
#include "daemon/kernel/refusals.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/kernel/privileges.h"
#include "proto/buffer.h"
#include "proto/memory.h"
#include "proto/names.h"

#define FIRST_CODE 10000
#define LONGEST_WORDS 160

struct refusal {
	char *program, *text;
};

static struct buffer refusals;
static int heard;

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* The verifier's last line before its statistics, or NULL. */
static const char *last_words(const char *log)
{
	const char *words = NULL;

	for (const char *line = strchr(log, '\n'); line && *++line; line = strchr(line, '\n')) {
		if (starts_with(line, "processed ") || starts_with(line, "-- END"))
			break;
		if (*line != '\n')
			words = line;
	}
	return words;
}

static int code_of(const struct refusal *refusal)
{
	return -(FIRST_CODE + (int)(refusal - BUFFER_ITEMS(&refusals, struct refusal)));
}

/* Takes over the text. A module that comes and goes is refused again each time. */
static int remember(const char *program, char *text)
{
	BUFFER_FOR_EACH (const struct refusal, known, &refusals)
		if (strcmp(known->text, text) == 0) {
			free(text);
			return code_of(known);
		}
	struct refusal *added = BUFFER_PUSH(&refusals, struct refusal);

	*added = (struct refusal){ xstrdup(program), text };
	return code_of(added);
}

void refusals_hear(const char *warning)
{
	const char *log = strstr(warning, "-- BEGIN PROG LOAD LOG --");
	const char *words = log ? last_words(log) : NULL;
	char program[64];

	if (!words || sscanf(warning, "libbpf: prog '%63[^']", program) != 1)
		return;
	size_t length = strcspn(words, "\n");

	heard = remember(
		program,
		xasprintf(KERNEL_REFUSED " %s (\"%.*s\"): install the kernel's updates, or "
					 "report this with the output of `iolensd --verbose`",
			  program, length < LONGEST_WORDS ? (int)length : LONGEST_WORDS, words));
}

int refusal_or(int error)
{
	int code = heard;

	heard = 0;
	/* Those are the kernel's policy, and no fault of one program. */
	return code && error && error != -EPERM && !kernel_is_locked_down() ? code : error;
}

static const struct refusal *refusal_by_code(int error)
{
	return error <= -FIRST_CODE ? BUFFER_ITEMS(&refusals, struct refusal) - error - FIRST_CODE
				    : NULL;
}

const char *refusal_program(int error)
{
	return refusal_by_code(error) ? refusal_by_code(error)->program : NULL;
}

const char *refusal_text(int error)
{
	return refusal_by_code(error) ? refusal_by_code(error)->text : NULL;
}

int refusal_of(const struct bpf_program *program)
{
	int code = 0;

	BUFFER_FOR_EACH (const struct refusal, known, &refusals)
		if (!bpf_program__autoload(program) &&
		    strcmp(known->program, bpf_program__name(program)) == 0)
			code = code_of(known);
	return code;
}

void refusals_release(void)
{
	BUFFER_FOR_EACH (struct refusal, known, &refusals) {
		free(known->program);
		free(known->text);
	}
	buffer_release(&refusals);
}
