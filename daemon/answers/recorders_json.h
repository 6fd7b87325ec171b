/* SPDX-License-Identifier: MIT */
/* The list `recorders` of `status`. */
#ifndef IOLENS_ANSWERS_RECORDERS_JSON_H
#define IOLENS_ANSWERS_RECORDERS_JSON_H

#include "daemon/answers/fields.h"
#include "daemon/recording/recorders.h"

void json_put_recorders(struct buffer *out, const struct recorders *recorders, struct moment now);

#endif
