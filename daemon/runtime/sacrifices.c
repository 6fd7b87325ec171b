// SPDX-License-Identifier: MIT
#include "daemon/runtime/sacrifices.h"

#include "proto/log.h"
#include "proto/memory.h"
#include "proto/units.h"

#define QUIET_NS (NS_PER_SECOND * 24 * 3600)

static const struct {
	enum sacrifice kind;
	const char *words;
} kinds[] = {
	{ SACRIFICE_RUNNING_NAMES, "the totals since the start let cgroups and apps go early" },
	{ SACRIFICE_BRIEF_NAMES, "old steps fold short-lived cgroups and apps into (other)" },
	{ SACRIFICE_WHO, "old steps lose their cgroups and apps" },
	{ SACRIFICE_STEPS, "the oldest steps go early" },
};

void sacrifices_log(struct store *store, uint64_t now_ns)
{
	static uint64_t quiet_until_ns[ARRAY_SIZE(kinds)];
	unsigned int made = store_take_sacrifices(store);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!(made & kinds[i].kind) || now_ns < quiet_until_ns[i])
			continue;
		quiet_until_ns[i] = now_ns + QUIET_NS;
		log_info("history is short of memory: %s; to keep more, raise `history` under "
			 "[daemon]",
			 kinds[i].words);
	}
}
