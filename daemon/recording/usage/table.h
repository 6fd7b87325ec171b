/* SPDX-License-Identifier: MIT */
/* Who used which file, or what each process did, in some stretch of time. */
#ifndef IOLENS_USAGE_TABLE_H
#define IOLENS_USAGE_TABLE_H

#include <stdbool.h>

#include "daemon/recording/store/hash.h"
#include "proto/buffer.h"
#include "proto/names.h"

enum usage_of {
	USAGE_OF_FILES,
	USAGE_OF_PROCESSES,
	USAGE_OF_COUNT,
};

enum usage_figure {
	USAGE_TIME,
	USAGE_CALLS,
	USAGE_READ_BYTES,
	USAGE_WRITE_BYTES,
	USAGE_FSYNCS,
	USAGE_LONGEST, /* the only one that is not a sum */
	/* Processes have these too. */
	USAGE_BLOCKED,
	USAGE_CPU_TIME,
	USAGE_RUNQ_TIME,
	USAGE_DISK_READ_BYTES,
	USAGE_DISK_WRITE_BYTES,
	USAGE_FIGURE_COUNT,
	USAGE_FILE_FIGURES = USAGE_BLOCKED,
};

struct usage_figures {
	uint64_t of[USAGE_FIGURE_COUNT];
	uint64_t blocked_ns[CAUSE_COUNT];
};

enum usage_kind {
	USAGE_OTHER, /* what has been folded; of files, it may still have its directory as `name` */
	USAGE_NAMED,
	USAGE_UNNAMED, /* calls on no known file */
	USAGE_HIDDEN,  /* what its reader may not see */
	USAGE_ERROR,   /* no usage, but the most that one file or process has lost by folding */
};

/* Each ends with NULL. */
extern const char *const usage_of_words[], *const usage_figure_words[], *const usage_kind_words[];

/* Strings are label values. */
struct usage_entry {
	struct hash_node node;

	/* Its key. */
	enum usage_kind kind;
	uint32_t fsid;     /* 0 for what a process did on no known filesystem */
	uint64_t number;   /* the inode's, or the pid */
	uint64_t lifetime; /* tells the uses of that number apart: a generation, or a start time */
	uint32_t part;     /* who used the file, or which thread it was; 0 once that is folded */
	uint32_t uid, inspector_gid; /* as in a call */
	const char *cgroup, *app;    /* never NULL */

	/* The latest that is known. Strings may be NULL. */
	const char *name; /* the path, or the command line */
	const char *thread;
	uint64_t named_ns;
	uint32_t parent;
	bool gone; /* deleted, or exited */
	bool renamed, has_links;

	struct usage_figures figures;
};

/* Starts zeroed. It owns its entries and their strings. */
struct usage_table {
	struct buffer entries; /* of struct usage_entry * */
	struct hash_table index;
};

#define FOR_EACH_USAGE(entry, table)                                                               \
	for (struct usage_entry **entry##_at =                                                     \
		     BUFFER_ITEMS(&(table)->entries, struct usage_entry *),                        \
				*entry;                                                            \
	     entry##_at && (char *)entry##_at < (table)->entries.data + (table)->entries.length && \
	     (entry = *entry##_at);                                                                \
	     entry##_at++)

static inline size_t usage_count(const struct usage_table *table)
{
	return BUFFER_COUNT(&table->entries, struct usage_entry *);
}

void usage_figures_add(struct usage_figures *sum, const struct usage_figures *more);
/* Raises each figure to the other's. */
void usage_figures_raise(struct usage_figures *most, const struct usage_figures *other);
/* Takes over the marks, and the names if they are the later ones. The pointers are not copied. */
void usage_take_names(struct usage_entry *entry, const struct usage_entry *other);
/* What is left of an entry for a reader who may not see it. */
struct usage_entry usage_hidden(const struct usage_entry *entry);
/* The directory that holds a path, or NULL. Release with free(). */
char *usage_directory_of(const char *path);

/* Adds to the entry with the same key, or makes one. */
void usage_add(struct usage_table *table, const struct usage_entry *entry);
size_t usage_bytes(const struct usage_table *table);
void usage_clear(struct usage_table *table);

/* fold.c: keeps about so many files or processes. Sums stay as they are. */
void usage_fold(struct usage_table *table, enum usage_of of, size_t places);

#endif
