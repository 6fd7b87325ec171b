// SPDX-License-Identifier: MIT
#include "daemon/kernel/sysfs.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/kernel/files.h"

#define FORMAT_PATH(path, format)                                                                  \
	do {                                                                                       \
		va_list args;                                                                      \
                                                                                                   \
		va_start(args, format);                                                            \
		vsnprintf(path, sizeof(path), format, args);                                       \
		va_end(args);                                                                      \
	} while (0)

int sysfs_text(char *text, size_t size, const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, format);
	ssize_t length = read_kernel_file(path, text, size);

	if (length < 0)
		return -1;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	text[length] = '\0';
	return (int)length;
}

bool sysfs_number(uint64_t *number, const char *format, ...)
{
	char path[PATH_MAX], text[32];

	FORMAT_PATH(path, format);
	if (sysfs_text(text, sizeof(text), "%s", path) < 0 || !isdigit((unsigned char)*text))
		return false;
	*number = strtoull(text, NULL, 10);
	return true;
}

bool sysfs_exists(const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, format);
	return access(path, F_OK) == 0;
}

bool sysfs_link(char *target, size_t size, const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, format);
	ssize_t length = readlink(path, target, size - 1);

	target[length < 0 ? 0 : length] = '\0';
	return length > 0;
}

DIR *sysfs_list(const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, format);
	return opendir(path);
}

const char *sysfs_next(DIR *directory)
{
	if (!directory)
		return NULL;
	for (struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_name[0] != '.')
			return entry->d_name;
	closedir(directory);
	return NULL;
}
