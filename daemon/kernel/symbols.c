// SPDX-License-Identifier: MIT
#include "daemon/kernel/symbols.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "proto/memory.h"

/* NAME.cold and NAME.part.0 are only pieces of it. */
static bool names_a_copy(const char *suffix)
{
	return suffix[0] == '.' && !strstr(suffix, ".cold") && !strstr(suffix, ".part");
}

char *kernel_function_copy(const char *function)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	size_t length = strlen(function);
	char *copy = NULL;
	char line[1024];

	while (symbols && !copy && fgets(line, sizeof(line), symbols)) {
		char *name = strrchr(line, ' ');

		if (!name++ || strncmp(name, function, length) != 0)
			continue;
		name[strcspn(name, "\t\n")] = '\0';
		if (names_a_copy(name + length))
			copy = xstrdup(name);
	}
	if (symbols)
		fclose(symbols);
	return copy;
}
