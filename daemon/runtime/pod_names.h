/* SPDX-License-Identifier: MIT */
/* The method `name_pods`. The daemon touches no disk, so another program lists the pods. */
#ifndef IOLENS_POD_NAMES_H
#define IOLENS_POD_NAMES_H

#include "daemon/answers/method.h"

extern const struct method name_pods_method;

/* Where the method puts what it is told. */
void pod_names_keep_in(struct pods *table);

#endif
