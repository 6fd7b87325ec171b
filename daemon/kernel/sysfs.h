/* SPDX-License-Identifier: MIT */
/* Small reads from sysfs and procfs. Each takes its path as a format. */
#ifndef IOLENS_SYSFS_H
#define IOLENS_SYSFS_H

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PATH_FORMAT(position) __attribute__((format(printf, position, (position) + 1)))

/* The file's start, without the white space at its end. Returns the length, or -1. */
int sysfs_text(char *text, size_t size, const char *format, ...) PATH_FORMAT(3);
bool sysfs_number(uint64_t *number, const char *format, ...) PATH_FORMAT(2);
bool sysfs_exists(const char *format, ...) PATH_FORMAT(1);
bool sysfs_link(char *target, size_t size, const char *format, ...) PATH_FORMAT(3);

/* May give NULL, which sysfs_next() takes as empty. */
DIR *sysfs_list(const char *format, ...) PATH_FORMAT(1);
/* The next name in it. At the end it closes the directory, and gives NULL. */
const char *sysfs_next(DIR *directory);

#endif
