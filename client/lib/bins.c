// SPDX-License-Identifier: MIT
#include "client/lib/bins.h"

#include <stdlib.h>

double bin_edge(int bin)
{
	return (double)(1ULL << bin);
}

void bins_add(struct bins *bins, const cJSON *row)
{
	const cJSON *bucket;

	cJSON_ArrayForEach (bucket, json_field(row, "buckets")) {
		double edge = cJSON_GetNumberValue(cJSON_GetArrayItem(bucket, 0));
		const char *count = json_number_text(cJSON_GetArrayItem(bucket, 1));
		int bin = 0;

		while (bin < BIN_COUNT - 1 && bin_edge(bin) < edge)
			bin++;
		bins->counts[bin] += count ? strtoull(count, NULL, 10) : 0;
	}
}
