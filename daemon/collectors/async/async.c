// SPDX-License-Identifier: MIT
#include "daemon/collectors/collector.h"

static const char *start(const struct collector_context *context)
{
	return "this build has no programs for it";
}

static void stop(void)
{
}

const struct collector async_collector = { .start = start, .stop = stop };
