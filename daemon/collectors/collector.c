// SPDX-License-Identifier: MIT
#include "daemon/collectors/collector.h"

bool may_hook_functions(struct hook_set *hooks, const struct collector_settings *settings)
{
	if (settings->hooks == HOOKS_SYSCALL)
		hook_set_give_up(hooks,
				 "it needs function hooks, which `hooks = syscall` rules out");
	return settings->hooks != HOOKS_SYSCALL;
}

struct coverage coverage_of_hooks(const struct hook_set *hooks)
{
	if (hook_set_is_attached(hooks))
		return (struct coverage){ .level = MEASURED };
	return *hooks->failure ? (struct coverage){ NOT_MEASURED, .reason = hooks->failure }
			       : coverage_while_attaching;
}

void report_skips(struct recording *recording, struct hook_set *hooks, enum collector_id collector)
{
	losses_add(&recording->losses, collector_names[collector], "skipped",
		   hook_set_new_skips(hooks));
}

void row_add_histogram(struct store *store, const struct series_key *key,
		       const struct kernel_row *row, uint64_t sum)
{
	struct bucket_count buckets[ROW_SLOTS];
	size_t count = 0;

	/* Without a branch: which slots are in use cannot be predicted. */
	for (uint32_t slot = 0; slot < ROW_SLOTS; slot++) {
		uint32_t held = row->slots[slot];

		buckets[count] = (struct bucket_count){
			.bucket = (held & SLOT_PAGE_MASK) * ROW_SLOTS + slot,
			.count = held >> SLOT_PAGE_BITS,
		};
		count += held != 0;
	}
	if (count)
		store_add_histogram(store, key, sum, buckets, count);
}
