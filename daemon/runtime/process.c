// SPDX-License-Identifier: MIT
#include "daemon/runtime/process.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <linux/capability.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "daemon/kernel/privileges.h"
#include "proto/log.h"
#include "proto/memory.h"
#include "proto/pages.h"
#include "proto/streams.h"

#define OWN_MAPPING_BYTES (1 << 20)

static void *allocate(size_t size)
{
	return xreallocarray(NULL, size, 1);
}

/* Returns the limit that then holds. */
static rlim_t raise_limit(int resource)
{
	struct rlimit limit = { 0 };

	if (getrlimit(resource, &limit) == 0 &&
	    setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) == 0)
		return limit.rlim_max;
	return limit.rlim_cur;
}

void process_prepare(void)
{
	streams_reserve();
	raise_limit(RLIMIT_NOFILE);
	/* Otherwise glibc raises its threshold after a large reply, and keeps that memory. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
	mallopt(M_TRIM_THRESHOLD, OWN_MAPPING_BYTES);
	/* Short of memory, cJSON would silently leave fields out. */
	cJSON_InitHooks(&(cJSON_Hooks){ allocate, free });
	signal(SIGPIPE, SIG_IGN);
}

bool process_lock_memory(void)
{
	bool is_unlimited =
		raise_limit(RLIMIT_MEMLOCK) == RLIM_INFINITY || has_capability(CAP_IPC_LOCK);
	int error = pages_lock_code();

	if (!error)
		error = is_unlimited ? pages_lock_data() : EPERM;
	if (error)
		log_info("cannot lock all its memory (%s), so a hung disk may stall iolensd when "
			 "memory is short; give it CAP_IPC_LOCK, or no limit on locked memory",
			 strerror(error));
	return !error;
}
