// SPDX-License-Identifier: MIT
#include "daemon/kernel/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ssize_t read_kernel_file(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	text[0] = '\0';
	if (fd < 0)
		return -errno;
	ssize_t length = read(fd, text, size - 1);

	if (length < 0)
		length = -errno;
	else
		text[length] = '\0';
	close(fd);
	return length;
}

uint64_t number_after(const char *text, const char *key, uint64_t missing)
{
	for (const char *found = strstr(text, key); found; found = strstr(found + 1, key))
		if (found == text || found[-1] == '\n')
			return strtoull(found + strlen(key), NULL, 10);
	return missing;
}
