/* SPDX-License-Identifier: MIT */
/* The rows of the perf collector. Their subject is the CPU. */
#ifndef IOLENS_PERF_TYPES_H
#define IOLENS_PERF_TYPES_H

#include "bpf/layout.h"

enum perf_value {
	PERF_CYCLES,
	PERF_INSTRUCTIONS,
	PERF_VALUE_COUNT,
};
ASSERT_ROWS_FIT(1, 1, PERF_VALUE_COUNT);

#endif
