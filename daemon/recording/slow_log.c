/* SPDX-License-Identifier: MIT */
#include "daemon/recording/slow_log.h"

#include <string.h>

/* About 10,000 calls: a whole day of three filesystems that are never well. */
static struct call_log calls = { .budget_bytes = 3 << 20 };
static void (*the_listener)(void);

void slow_log_add(const struct slow_call *call)
{
	struct call_record record = {
		.call = call->call,
		.end_ns = call->end_ns,
		.duration_ns = call->duration_ns,
		.io = call->io,
		.bytes = call->bytes,
		.error = call->error,
	};

	memcpy(record.cause_ns, call->cause_ns, sizeof(record.cause_ns));
	call_log_add(&calls, &record);
	if (the_listener)
		the_listener();
}

const struct call_log *slow_log(void)
{
	return &calls;
}

void slow_log_listen(void (*listener)(void))
{
	the_listener = listener;
}
