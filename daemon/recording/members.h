/* SPDX-License-Identifier: MIT */
/*
 * The recording's structures, member by member, under the names that they have in a file. The
 * export and the replay both go by these tables, so a new member needs one row and no code.
 */
#ifndef IOLENS_MEMBERS_H
#define IOLENS_MEMBERS_H

#include "daemon/recording/recording.h"
#include "proto/json.h"

#define FORMAT_VERSION 1
/* No monotonic time in a file is later: 18 years. */
#define LATEST_NS ((int64_t)1 << 59)

enum member_type {
	MEMBER_NUMBER, /* unsigned, of any width */
	MEMBER_BOOL,
	MEMBER_TIME,    /* monotonic; 0: none */
	MEMBER_WORD,    /* an enum; the end of `names` stands for a word that is not known */
	MEMBER_CHARS,   /* an array */
	MEMBER_TEXT,    /* a pointer that is not the structure's to free; may be NULL */
	MEMBER_OWNED,   /* one that is, and is never NULL */
	MEMBER_NUMBERS, /* an array of uint64_t, by `names` */
	MEMBER_BOOLS,   /* the same of bool */
};

/* Whose privacy a member of a call is. */
enum member_privacy {
	OF_CALLER = 1,
	OF_HOLDER = 2,
};

/* A table ends with one without a name. */
struct member {
	const char *name;
	enum member_type type;
	size_t offset, size;
	const char *const *names;
	unsigned fallback; /* the word to take for one that is missing or not known */
	enum member_privacy privacy;
};

extern const struct member origin_members[], settings_members[], collector_members[],
	fs_type_members[], cost_members[], loss_members[], coverage_members[], filesystem_members[],
	point_members[], disk_members[], known_disk_members[], mount_event_members[],
	call_members[], usage_members[], file_members[], process_members[], pod_members[];
/* Each ends with NULL. */
extern const char *const metric_kind_words[], *const metric_unit_words[], *const metric_who_words[];

/* Into an open object. What is zero, and what is in `hidden` (of member_privacy), is left out. */
void members_put(struct buffer *out, const struct member *table, const void *structure,
		 unsigned hidden);

struct member_reading {
	int64_t shift_ns;         /* added to each time */
	struct coverage_log *log; /* keeps each MEMBER_TEXT; NULL: it points into the object */
};

/* Any object will do: what is missing or of the wrong type reads as zero. */
void members_take(const cJSON *object, const struct member *table, void *structure,
		  struct member_reading reading);
/* A whole number of json_parse_exact(); 0 for anything else. */
uint64_t whole_number(const cJSON *number);
/* The same for a time, which is cut to LATEST_NS. */
int64_t whole_ns(const cJSON *number);
/* The word's place in a list that ends with NULL, else the fallback. The word may be NULL. */
unsigned word_index(const char *const *names, const char *word, unsigned fallback);

#endif
