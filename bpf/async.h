/* SPDX-License-Identifier: MIT */
/* What the async collector's programs tell the daemon. */
#ifndef IOLENS_ASYNC_H
#define IOLENS_ASYNC_H

#include "bpf/layout.h"

enum async_row_kind {
	ASYNC_ROW_REQUESTS, /* detail: FS_DETAIL(op, io) */
	ASYNC_ROW_ERRORS,   /* detail: FS_DETAIL(op, errno). Its first value is the count */
	ASYNC_ROW_KINDS,
};

enum async_value {
	ASYNC_SUM_NS,
	ASYNC_BYTES,
	ASYNC_VALUE_COUNT,
};
ASSERT_ROWS_FIT(ASYNC_ROW_KINDS, 1 << (OP_BITS + ERRNO_BITS), ASYNC_VALUE_COUNT);

struct stuck_request {
	__u64 since_ns;
	__u32 io; /* IO_COUNT when it is not known yet */
	__u32 by_ring;
	struct call_report call;
};

#endif
