// SPDX-License-Identifier: MIT
#include "daemon/config/values.h"

#include <ctype.h>
#include <string.h>

#define SPACES " \t\v\f"
#define SEPARATORS SPACES ","

static bool is_same_name(const char *given, const char *name)
{
	for (; *given && *name; given++, name++)
		if ((*given == '-' ? '_' : tolower((unsigned char)*given)) != *name)
			return false;
	return !*given && !*name;
}

int name_index(const char *name, const char *const *names)
{
	for (int i = 0; names[i]; i++)
		if (is_same_name(name, names[i]))
			return i;
	return -1;
}

bool parse_switch(const char *text, bool *on)
{
	static const char *const pairs[] = {
		"off", "on", "no", "yes",      "false",   "true", "0",
		"1",   "n",  "y",  "disabled", "enabled", NULL,
	};
	int index = name_index(text, pairs);

	if (index >= 0)
		*on = index % 2;
	return index >= 0;
}

bool parse_count(const char *text, uint64_t *count)
{
	uint64_t value = 0;

	if (!isdigit((unsigned char)*text))
		return false;
	for (; *text; text++) {
		if ((*text == ',' || *text == '_') && strspn(text + 1, "0123456789") == 3)
			continue;
		if (!isdigit((unsigned char)*text) || __builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *text - '0', &value))
			return false;
	}
	*count = value;
	return true;
}

char *trim(char *text)
{
	text += strspn(text, SPACES);
	for (size_t length = strlen(text); length && strchr(SPACES, text[length - 1]); length--)
		text[length - 1] = '\0';
	return text;
}

static bool is_quote(char c)
{
	return c == '"' || c == '\'';
}

char *unquote(char *text)
{
	char *closing = is_quote(*text) ? strchr(text + 1, *text) : NULL;

	if (!closing || closing[1])
		return text;
	*closing = '\0';
	return trim(text + 1);
}

void cut_comment(char *line)
{
	/* A quote counts only where a word starts, so that an apostrophe in a name is plain. */
	bool word_starts = true;
	bool comment_may_start = true;

	for (char *at = line; *at; at++) {
		char *closing = word_starts && is_quote(*at) ? strchr(at + 1, *at) : NULL;

		if (comment_may_start && (*at == '#' || *at == ';')) {
			*at = '\0';
			return;
		}
		if (closing)
			at = closing;
		word_starts = strchr(SEPARATORS "=:", *at);
		comment_may_start = closing || strchr(SPACES, *at);
	}
}

char *next_word(char **rest)
{
	char *word = *rest + strspn(*rest, SEPARATORS);
	char *end = is_quote(*word) ? strchr(word + 1, *word) : word + strcspn(word, SEPARATORS);

	*rest = word;
	if (!*word || !end)
		return NULL;
	word += is_quote(*word);
	*rest = *end ? end + 1 : end;
	*end = '\0';
	return word;
}
