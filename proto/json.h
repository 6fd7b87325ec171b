/* SPDX-License-Identifier: MIT */
/* Reading JSON, with what cJSON lacks: strictness, and whole 64-bit integers. */
#ifndef IOLENS_JSON_H
#define IOLENS_JSON_H

#include <cjson/cJSON.h>
#include <stddef.h>
#include <stdint.h>

enum json_fault {
	JSON_SOUND,
	JSON_MALFORMED,
	JSON_HOLDS_NUL, /* a string has \u0000 */
	JSON_TOO_DEEP,
};

/* For a stranger's text, before it is parsed: then its depth costs no stack. */
enum json_fault json_check(const char *text, size_t length, uint32_t max_depth);
/* Parses a whole text, and keeps each number's digits. Returns NULL when it is not JSON. */
cJSON *json_parse_exact(const char *text, size_t length);
/* A number's digits as json_parse_exact() read them. */
const char *json_number_text(const cJSON *number);
/* One line, with numbers from json_parse_exact() as they were read. Release with free(). */
char *json_print_exact(const cJSON *value);

/* Case-sensitive lookups. A missing or null field gives NULL, or NAN. */
const cJSON *json_field(const cJSON *object, const char *name);
const char *json_text(const cJSON *object, const char *name);
double json_number(const cJSON *object, const char *name);
/* A NULL text gives null. */
void json_add_text(cJSON *object, const char *name, const char *text);

#endif
