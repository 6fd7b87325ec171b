// SPDX-License-Identifier: MIT
#include "daemon/recording/losses.h"

#include "daemon/recording/catalogue/catalogue.h"

void losses_add(struct losses *losses, const char *source, const char *reason, uint64_t count)
{
	if (!count)
		return;
	BUFFER_FOR_EACH (struct loss, loss, &losses->all)
		if (strcmp(loss->source, source) == 0 && strcmp(loss->reason, reason) == 0) {
			loss->count += count;
			return;
		}
	*BUFFER_PUSH(&losses->all, struct loss) = (struct loss){ source, reason, count, 0 };
}

uint64_t losses_of(const struct losses *losses, const char *source)
{
	uint64_t total = 0;

	BUFFER_FOR_EACH (const struct loss, loss, &losses->all)
		if (strcmp(loss->source, source) == 0)
			total += loss->count;
	return total;
}

void losses_store(struct losses *losses, struct store *store)
{
	BUFFER_FOR_EACH (struct loss, loss, &losses->all) {
		struct series_key key = { &self_lost_metric,
					  .labels = { loss->source, loss->reason } };

		store_add_counter(store, &key, loss->count - loss->stored);
		loss->stored = loss->count;
	}
}
