/* SPDX-License-Identifier: MIT */
/* Small files in /proc and /sys. */
#ifndef IOLENS_KERNEL_FILES_H
#define IOLENS_KERNEL_FILES_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads the start of a file as a string. Returns its length or a negative errno. */
ssize_t read_kernel_file(const char *path, char *text, size_t size);
/* The number after `key` at the start of a line, or `missing`. */
uint64_t number_after(const char *text, const char *key, uint64_t missing);

#endif
