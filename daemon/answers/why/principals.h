/* SPDX-License-Identifier: MIT */
/* The main process and file of someone whom a finding names. */
#ifndef IOLENS_WHY_PRINCIPALS_H
#define IOLENS_WHY_PRINCIPALS_H

#include "daemon/answers/why/wording.h"

/* Into an open object: `pid`, `path` and `named_from`, each null without evidence. */
void put_waiters_principal(struct buffer *out, const struct finding *finding,
			   const struct waiter *waiter);
void put_loads_principal(struct buffer *out, const struct finding *finding,
			 const struct load *load);
/* A sentence for the main victim, and one for the main culprit. */
void say_principals(struct prose *prose, const struct finding *finding);

#endif
