// SPDX-License-Identifier: MIT
#include "daemon/collectors/presence.h"

#include "proto/clock.h"

#define LINGER_NS (5 * NS_PER_SECOND)

bool presence_begins(struct presence *presence, enum fs_type type)
{
	bool was_wanted = presence->wanted;

	for (size_t i = 0; i < filesystem_count(); i++)
		if (filesystem_at(i)->type == type && !filesystem_at(i)->unmounted_ns) {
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
