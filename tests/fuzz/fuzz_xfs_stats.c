// SPDX-License-Identifier: MIT
/* Two readings of XFS's counters, with a form feed between them, and their difference. */
#include "daemon/collectors/xfs/stats.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	const char *divider = memchr(text, '\f', size);
	size_t first_length = divider ? (size_t)(divider - text) : size;
	struct xfs_stats before, after, increase;

	if (!xfs_stats_parse(&before, text, first_length))
		return 0;
	REQUIRE(xfs_stats_increase(&increase, &before, &before));
	for (size_t i = 0; i < XFS_STAT_COUNT; i++)
		REQUIRE(increase.values[i] == 0);
	if (divider && xfs_stats_parse(&after, divider + 1, size - first_length - 1) &&
	    !xfs_stats_increase(&increase, &before, &after))
		REQUIRE(memcmp(&increase, &after, sizeof(after)) == 0);
	return 0;
}
