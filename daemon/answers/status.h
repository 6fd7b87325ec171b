/* SPDX-License-Identifier: MIT */
/* The part of `status` that `enable` and `disable` answer with too. */
#ifndef IOLENS_ANSWERS_STATUS_H
#define IOLENS_ANSWERS_STATUS_H

#include "daemon/answers/method.h"

void status_put_collector(struct buffer *out, const struct recording *recording,
			  enum collector_id id, struct moment now);

#endif
