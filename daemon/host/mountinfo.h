/* SPDX-License-Identifier: MIT */
/* A namespace's mounts, read from mountinfo and never from the filesystems themselves. */
#ifndef IOLENS_MOUNTINFO_H
#define IOLENS_MOUNTINFO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Text is label values. */
struct mount_entry {
	uint32_t dev;   /* in the kernel's form */
	uint32_t order; /* its line, until the caller numbers them otherwise */
	char *point, *root, *fstype, *source;
	bool claimed; /* for the caller's use */
};

/* Sorted by device, then by line. */
struct mount_list {
	struct mount_entry *entries;
	size_t count;
};

/* Returns 0 or a negative errno. Release with mount_list_free(). */
int mount_list_read(struct mount_list *list, const char *path);
void mount_list_free(struct mount_list *list);
/* A device's entries, as a view into the list. */
struct mount_list mount_list_of(const struct mount_list *list, uint32_t dev);
/* The first mount of the filesystem's root, else of what is nearest to it. Needs an entry. */
const struct mount_entry *mount_list_main(const struct mount_list *list);

/* Visits each view of the mounts that some process has, until `visit` returns false. */
void mount_lists_of_processes(const char *host_root,
			      bool (*visit)(const struct mount_list *list, const void *context),
			      const void *context);

#endif
