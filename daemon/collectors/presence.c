// SPDX-License-Identifier: MIT
#include "daemon/collectors/presence.h"

#include "proto/clock.h"

#define LINGER_NS (5 * NS_PER_SECOND)

bool presence_begins(struct presence *presence, const struct filesystems *filesystems,
		     enum fs_type type)
{
	bool was_wanted = presence->wanted;

	FOR_EACH_FILESYSTEM (fs, filesystems)
		if (fs->type == type && !fs->unmounted_ns) {
			*presence = (struct presence){ .wanted = true };
			return !was_wanted;
		}
	if (was_wanted && !presence->ends_ns)
		presence->ends_ns = monotonic_ns() + LINGER_NS;
	return false;
}

bool presence_ends(struct presence *presence, uint64_t now_ns)
{
	if (!presence->ends_ns || now_ns < presence->ends_ns)
		return false;
	*presence = (struct presence){ 0 };
	return true;
}
