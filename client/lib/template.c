// SPDX-License-Identifier: MIT
#include "client/lib/template.h"

#include "proto/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Each string's terminator takes the place of a brace or a space, so the copy is never longer. */
struct cursor {
	const char *in;
	char *out;
};

/* Stops at a field's opening brace, or at the end. */
static const char *copy_text(struct cursor *at)
{
	for (; *at->in; at->in++) {
		if (*at->in == '{' || *at->in == '}') {
			if (at->in[1] != at->in[0])
				break;
			at->in++;
		}
		*at->out++ = *at->in;
	}
	*at->out++ = '\0';
	return *at->in == '}' ? "a } has no {; write }} for a brace" : NULL;
}

static const char *copy_word(struct cursor *at)
{
	char quote = 0;

	for (; *at->in; at->in++) {
		if (!quote && (*at->in == '}' || isspace((unsigned char)*at->in)))
			break;
		if (!quote && *at->in == '{')
			return "a { is inside a field; write {{ for a brace";
		if (!quote && (*at->in == '"' || *at->in == '\''))
			quote = *at->in;
		else if (*at->in == quote)
			quote = 0;
		else
			*at->out++ = *at->in;
	}
	*at->out++ = '\0';
	return quote ? "a quote is not closed" : NULL;
}

static const char *copy_field(struct cursor *at, struct template_field *field)
{
	for (at->in++; *at->in != '}';) {
		if (!*at->in)
			return "a { is not closed; write {{ for a brace";
		if (isspace((unsigned char)*at->in)) {
			at->in++;
			continue;
		}
		if (field->word_count == TEMPLATE_MOST_WORDS)
			return "a field has more than 16 words";
		field->words[field->word_count++] = at->out;

		const char *fault = copy_word(at);

		if (fault)
			return fault;
	}
	at->in++;
	return field->word_count < 2 ? "a field is {METRIC STAT [FILTER...]}" : NULL;
}

const char *template_parse(struct line_template *line, const char *text)
{
	memset(line, 0, sizeof(*line));
	line->storage = xcalloc(strlen(text) + 1, 1);

	struct cursor at = { text, line->storage };

	for (;;) {
		line->tail = at.out;

		const char *fault = copy_text(&at);

		if (fault || !*at.in)
			return fault;
		if (line->field_count == TEMPLATE_MOST_FIELDS)
			return "there are more than 32 fields";

		struct template_field *field = &line->fields[line->field_count++];

		field->before = line->tail;
		fault = copy_field(&at, field);
		if (fault)
			return fault;
	}
}

void template_clear(struct line_template *line)
{
	free(line->storage);
	line->storage = NULL;
}
