/* SPDX-License-Identifier: MIT */
/* What the async collector's programs tell the daemon. */
#ifndef IOLENS_ASYNC_H
#define IOLENS_ASYNC_H

#include "bpf/layout.h"

/* Its rows have one kind. detail: FS_DETAIL(op, io). */
enum async_value {
	ASYNC_SUM_NS,
	ASYNC_BYTES,
	ASYNC_VALUE_COUNT,
};
ASSERT_ROWS_FIT(1, FS_DETAIL(0, IO_COUNT), ASYNC_VALUE_COUNT);

struct stuck_request {
	__u64 since_ns;
	__u32 io; /* IO_COUNT when it is not known yet */
	__u32 by_ring;
	struct call_report call;
};

#endif
