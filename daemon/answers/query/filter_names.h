/* SPDX-License-Identifier: MIT */
/* Cgroups and apps as people type them: short forms, and names that were never seen. */
#ifndef IOLENS_QUERY_FILTER_NAMES_H
#define IOLENS_QUERY_FILTER_NAMES_H

#include "daemon/answers/query/labels.h"
#include "proto/likeness.h"

#define MOST_SPELLINGS 3

/* A value that a client gave, and the patterns that it stands for. */
struct typed_name {
	enum label_id label;
	char *text;
	char *patterns[MOST_SPELLINGS + 1]; /* ends with NULL */
};

/*
 * A unit needs no `.service`, and the id of a container or a pod may be its beginning. The
 * recording, which may be NULL, is searched for containers whose names look like ids.
 */
struct typed_name typed_name_read(const struct recording *recording, enum label_id label,
				  const char *text);
void typed_name_clear(struct typed_name *name);

/* A name that nothing in the recording has. */
struct unseen_name {
	const char *label;
	struct guesses similar; /* `typed` is the name */
	char *message;
};

/* False when it was seen, or when that would take too long to tell. */
bool typed_name_is_unseen(const struct typed_name *name, const struct recording *recording,
			  const struct metric *metric, struct unseen_name *unseen);
void unseen_name_clear(struct unseen_name *unseen);

#endif
