/* SPDX-License-Identifier: MIT */
/* Finds the items of a list by their fields in log n, so that joining two answers is n log n. */
#ifndef IOLENS_JOIN_H
#define IOLENS_JOIN_H

#include "proto/json.h"

/* More than a row has labels. */
#define MOST_JOIN_FIELDS 16

struct join_key {
	const char *within; /* the member of an item that holds the fields; NULL: the item itself */
	size_t count;
	const char *names[MOST_JOIN_FIELDS];
	const char *values[MOST_JOIN_FIELDS]; /* NULL: it lacks that field */
};

/*
 * The item after `after` (NULL: the first) that has the key's values. A long list is indexed when
 * it is first searched, and must not change from then on.
 */
const cJSON *join_next(const cJSON *list, const struct join_key *key, const cJSON *after);

#endif
