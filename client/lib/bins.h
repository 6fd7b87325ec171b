/* SPDX-License-Identifier: MIT */
/* A histogram's buckets, gathered into powers of two. */
#ifndef IOLENS_BINS_H
#define IOLENS_BINS_H

#include "proto/json.h"

#define BIN_COUNT 64

/* Bin n holds the values above 2^(n-1), up to and including 2^n. */
struct bins {
	uint64_t counts[BIN_COUNT];
};

/* Adds the `buckets` of a row or a point. */
void bins_add(struct bins *bins, const cJSON *row);
double bin_edge(int bin);

#endif
