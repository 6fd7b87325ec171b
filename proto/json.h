/* SPDX-License-Identifier: MIT */
/* What cJSON lacks: whole 64-bit integers, and fields that may be null. */
#ifndef IOLENS_JSON_H
#define IOLENS_JSON_H

#include <cjson/cJSON.h>
#include <stddef.h>
#include <stdint.h>

/* Raw text to cJSON, so read it back with json_number(), not valuedouble. */
cJSON *json_u64(uint64_t value);
void json_add_u64(cJSON *object, const char *name, uint64_t value);
/* A NULL text gives null. */
void json_add_text(cJSON *object, const char *name, const char *text);
/* Unix seconds to the millisecond; 0 gives null. */
void json_add_time(cJSON *object, const char *name, double unix_seconds);
/* Adds an empty object to an array, and returns it. */
cJSON *json_append_object(cJSON *array);
void json_append_text(cJSON *array, const char *text);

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

#endif
