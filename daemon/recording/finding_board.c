// SPDX-License-Identifier: MIT
#include "daemon/recording/finding_board.h"

#include <stdlib.h>

#include "proto/memory.h"

struct followed_finding *followed_hold(struct followed_finding *finding)
{
	finding->references++;
	return finding;
}

void followed_drop(struct followed_finding *finding)
{
	if (--finding->references)
		return;
	cJSON_Delete(finding->latest);
	free(finding->summary);
	free(finding->id);
	free(finding->op);
	free(finding->rival);
	free(finding);
}

void board_forget(struct finding_board *board, uint64_t before_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < board->count; i++)
		if (board->all[i]->ended_ns && board->all[i]->ended_ns < before_ns)
			followed_drop(board->all[i]);
		else
			board->all[kept++] = board->all[i];
	board->count = kept;
}

struct followed_finding *board_add(struct finding_board *board)
{
	if (board->count == BOARD_MOST_FINDINGS)
		board_forget(board, UINT64_MAX);
	if (board->count == BOARD_MOST_FINDINGS)
		return NULL;
	board->all[board->count] = followed_hold(xcalloc(1, sizeof(struct followed_finding)));
	return board->all[board->count++];
}

size_t board_open_count(const struct finding_board *board)
{
	size_t count = 0;

	for (size_t i = 0; i < board->count; i++)
		count += !board->all[i]->ended_ns;
	return count;
}

void board_clear(struct finding_board *board)
{
	while (board->count)
		followed_drop(board->all[--board->count]);
}
