// SPDX-License-Identifier: MIT
/* Writes and reads a structure by its table of members. */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/recording/members.h"
#include "proto/json_writer.h"
#include "proto/memory.h"

static uint64_t load_number(const void *place, size_t size)
{
	if (size == sizeof(uint8_t))
		return *(const uint8_t *)place;
	if (size == sizeof(uint16_t))
		return *(const uint16_t *)place;
	return size == sizeof(uint32_t) ? *(const uint32_t *)place : *(const uint64_t *)place;
}

static void save_number(void *place, size_t size, uint64_t number)
{
	if (size == sizeof(uint8_t))
		*(uint8_t *)place = number;
	else if (size == sizeof(uint16_t))
		*(uint16_t *)place = number;
	else if (size == sizeof(uint32_t))
		*(uint32_t *)place = number;
	else
		*(uint64_t *)place = number;
}

static void put_by_name(struct buffer *out, const struct member *member, const void *place)
{
	json_open_object(out, member->name);
	for (size_t i = 0; member->names[i]; i++)
		if (member->type == MEMBER_BOOLS && ((const bool *)place)[i])
			json_put_bool(out, member->names[i], true);
		else if (member->type == MEMBER_NUMBERS && ((const uint64_t *)place)[i])
			json_put_u64(out, member->names[i], ((const uint64_t *)place)[i]);
	json_close_object(out);
}

static void put_member(struct buffer *out, const struct member *member, const void *place)
{
	const char *text = NULL;

	switch (member->type) {
	case MEMBER_NUMBER:
	case MEMBER_TIME:
		if (load_number(place, member->size))
			json_put_u64(out, member->name, load_number(place, member->size));
		break;
	case MEMBER_BOOL:
		if (*(const bool *)place)
			json_put_bool(out, member->name, true);
		break;
	case MEMBER_WORD:
		text = member->names[load_number(place, member->size)];
		break;
	case MEMBER_CHARS:
		text = *(const char *)place ? place : NULL;
		break;
	case MEMBER_TEXT:
	case MEMBER_OWNED:
		text = *(const char *const *)place;
		break;
	case MEMBER_NUMBERS:
	case MEMBER_BOOLS:
		put_by_name(out, member, place);
	}
	if (text)
		json_put_text(out, member->name, text);
}

void members_put(struct buffer *out, const struct member *table, const void *structure,
		 unsigned hidden)
{
	for (const struct member *member = table; member->name; member++)
		if (!(member->privacy & hidden))
			put_member(out, member, (const char *)structure + member->offset);
}

uint64_t whole_number(const cJSON *number)
{
	const char *digits = json_number_text(number);

	return digits && !strpbrk(digits, "-.eE") ? strtoull(digits, NULL, 10) : 0;
}

int64_t whole_ns(const cJSON *number)
{
	return (int64_t)MIN(whole_number(number), (uint64_t)LATEST_NS);
}

unsigned word_index(const char *const *names, const char *word, unsigned fallback)
{
	for (unsigned i = 0; word && names[i]; i++)
		if (strcmp(names[i], word) == 0)
			return i;
	return fallback;
}

/* Cuts between two characters. */
static void take_chars(char *place, size_t size, const char *text)
{
	size_t length = strnlen(text, size - 1);

	memcpy(place, text, length);
	place[length] = '\0';
	place[utf8_valid_length(place)] = '\0';
}

static void take_by_name(const cJSON *object, const struct member *member, void *place)
{
	for (size_t i = 0; member->names[i]; i++) {
		const cJSON *value = json_field(object, member->names[i]);

		if (member->type == MEMBER_BOOLS)
			((bool *)place)[i] = cJSON_IsTrue(value);
		else
			((uint64_t *)place)[i] = whole_number(value);
	}
}

static void take_member(const cJSON *value, const struct member *member, void *place,
			struct member_reading reading)
{
	const char *text = cJSON_GetStringValue(value);

	switch (member->type) {
	case MEMBER_NUMBER:
		save_number(place, member->size, whole_number(value));
		break;
	case MEMBER_TIME:
		*(int64_t *)place = whole_ns(value) ? whole_ns(value) + reading.shift_ns : 0;
		break;
	case MEMBER_BOOL:
		*(bool *)place = cJSON_IsTrue(value);
		break;
	case MEMBER_WORD:
		save_number(place, member->size, word_index(member->names, text, member->fallback));
		break;
	case MEMBER_CHARS:
		take_chars(place, member->size, text ? text : "");
		break;
	case MEMBER_TEXT:
		*(const char **)place = reading.log ? coverage_keep_text(reading.log, text) : text;
		break;
	case MEMBER_OWNED:
		free(*(char **)place);
		*(char **)place = xstrdup(text ? text : "");
		break;
	case MEMBER_NUMBERS:
	case MEMBER_BOOLS:
		take_by_name(value, member, place);
	}
}

void members_take(const cJSON *object, const struct member *table, void *structure,
		  struct member_reading reading)
{
	for (const struct member *member = table; member->name; member++)
		take_member(json_field(object, member->name), member,
			    (char *)structure + member->offset, reading);
}
