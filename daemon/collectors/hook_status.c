// SPDX-License-Identifier: MIT
#include "daemon/collectors/hook_status.h"

#include "daemon/collectors/self.h"

bool may_hook_functions(struct hook_set *set, const struct config *config)
{
	if (config->hooks == HOOKS_SYSCALL)
		hook_set_give_up(set, "it needs function hooks, which `hooks = syscall` rules out");
	return config->hooks != HOOKS_SYSCALL;
}

struct coverage coverage_of_hooks(const struct hook_set *set)
{
	if (hook_set_is_attached(set))
		return (struct coverage){ MEASURED, NULL };
	return (struct coverage){ NOT_MEASURED,
				  *set->failure ? set->failure : "its hooks are being attached" };
}

void report_skips(struct hook_set *set, enum collector_id collector)
{
	loss_add(collector_names[collector], "skipped", hook_set_new_skips(set));
}
