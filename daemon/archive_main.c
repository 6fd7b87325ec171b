// SPDX-License-Identifier: MIT
/* iolens-archive: all that touches a recording's files. `iolens` runs it; it needs no privileges.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/archive/record/record.h"
#include "daemon/helper/commands.h"
#include "proto/json.h"
#include "proto/log.h"
#include "proto/memory.h"
#include "proto/streams.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "record", record_main },
	{ "save", save_main },
	{ "serve", serve_main },
	{ NULL, NULL },
};

static void *allocate(size_t size)
{
	return xreallocarray(NULL, size, 1);
}

int main(int argc, char **argv)
{
	streams_reserve();
	/* Short of memory, cJSON would silently leave fields out. */
	cJSON_InitHooks(&(cJSON_Hooks){ allocate, free });
	log_set_program("iolens");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	for (size_t i = 0; argc > 1 && commands[i].name; i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			return commands[i].run(argc - 1, argv + 1);
	fputs("iolens-archive is run by `iolens save`, `iolens record` and `iolens --from`\n",
	      stderr);
	return EXIT_USAGE;
}
