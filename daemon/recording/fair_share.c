// SPDX-License-Identifier: MIT
#include "daemon/recording/fair_share.h"

#include <stdlib.h>

static int by_group_and_turn(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;

	if (a->group != b->group)
		return a->group < b->group ? -1 : 1;
	if (a->turn != b->turn)
		return a->turn < b->turn ? -1 : 1;
	return (a->worth < b->worth) - (a->worth > b->worth);
}

void claims_deal(struct claim *claims, size_t count)
{
	qsort(claims, count, sizeof(*claims), by_group_and_turn);
	for (size_t i = 0; i < count; i++)
		claims[i].turn =
			i && claims[i - 1].group == claims[i].group ? claims[i - 1].turn + 1 : 0;
}
