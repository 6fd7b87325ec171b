/* SPDX-License-Identifier: MIT */
/* Things looked up by name. */
#ifndef IOLENS_INDEX_H
#define IOLENS_INDEX_H

/* Starts zeroed. Keeps copies of the names, and does not own the things. */
struct index {
	void *root;
};

/* Adds the name, or gives it another thing. */
void index_put(struct index *index, const char *name, const void *thing);
/* NULL when the name is NULL or unknown. */
void *index_get(const struct index *index, const char *name);
void index_remove(struct index *index, const char *name);
void index_clear(struct index *index);

#endif
