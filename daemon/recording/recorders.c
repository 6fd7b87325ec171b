// SPDX-License-Identifier: MIT
#include "daemon/recording/recorders.h"

#include <string.h>

static void remove_at(struct recorders *recorders, size_t index)
{
	memmove(&recorders->all[index], &recorders->all[index + 1],
		(--recorders->count - index) * sizeof(*recorders->all));
}

void recorders_remove(struct recorders *recorders, const struct recorder_state *state)
{
	for (size_t i = 0; i < recorders->count; i++)
		if (recorders->all[i].uid == state->uid &&
		    !strcmp(recorders->all[i].folder, state->folder))
			remove_at(recorders, i);
}

void recorders_update(struct recorders *recorders, const struct recorder_state *state)
{
	recorders_remove(recorders, state);
	if (recorders->count == MAX_RECORDERS)
		remove_at(recorders, 0);
	recorders->all[recorders->count++] = *state;
}
