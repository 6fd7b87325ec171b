/* SPDX-License-Identifier: MIT */
/* Empties the kernel's table of rows. */
#ifndef IOLENS_ROWS_H
#define IOLENS_ROWS_H

#include "bpf/layout.h"
#include "daemon/recording/store/store.h"

/* Hands over each row in use, and frees it. One that a program holds waits for the next time. */
void rows_drain(void (*take)(const struct kernel_row *row, void *context), void *context);

/* Adds the row's buckets, if it has any, to a histogram. */
void row_add_histogram(struct store *store, const struct series_key *key,
		       const struct kernel_row *row, uint64_t sum);

#endif
