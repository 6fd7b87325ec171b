// SPDX-License-Identifier: MIT
#include "client/lib/index.h"

#include "proto/memory.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct named {
	char *name;
	const void *thing;
};

static int compare(const void *a, const void *b)
{
	return strcmp(((const struct named *)a)->name, ((const struct named *)b)->name);
}

static void entry_free(void *entry)
{
	free(((struct named *)entry)->name);
	free(entry);
}

static struct named *find(const struct index *index, const char *name)
{
	struct named key = { .name = (char *)name };
	struct named **node = name ? tfind(&key, &index->root, compare) : NULL;

	return node ? *node : NULL;
}

void index_put(struct index *index, const char *name, const void *thing)
{
	struct named *entry = find(index, name);

	if (!entry) {
		entry = xcalloc(1, sizeof(*entry));
		entry->name = xstrdup(name);
		if (!tsearch(entry, &index->root, compare))
			abort();
	}
	entry->thing = thing;
}

void *index_get(const struct index *index, const char *name)
{
	const struct named *entry = find(index, name);

	return entry ? (void *)entry->thing : NULL;
}

void index_remove(struct index *index, const char *name)
{
	struct named *entry = find(index, name);

	if (!entry)
		return;
	tdelete(entry, &index->root, compare);
	entry_free(entry);
}

void index_clear(struct index *index)
{
	tdestroy(index->root, entry_free);
	index->root = NULL;
}
