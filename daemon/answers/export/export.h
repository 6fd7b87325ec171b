/* SPDX-License-Identifier: MIT */
/* The records of docs/archive-format.md. Each function adds some to an open list. */
#ifndef IOLENS_EXPORT_H
#define IOLENS_EXPORT_H

#include "daemon/answers/call_view.h"
#include "daemon/recording/members.h"
#include "daemon/recording/store/history.h"

void export_open_record(struct buffer *out, const char *kind);

void export_catalogue(struct buffer *out, const struct recording *recording);
/* All that changes seldom, but for what had gone or been superseded by that time. */
void export_state(struct buffer *out, const struct recording *recording, int64_t since_ns);
/* What changes with each tick. */
void export_present(struct buffer *out, const struct call_view *view);
/* Those that ended in the period; of the slow ones only the `most` longest. */
void export_calls(struct buffer *out, const struct call_view *view, struct period period,
		  size_t most);
/* With a resolution of 0, it is the running totals. */
void export_step(struct buffer *out, const struct store *store, const struct step *step,
		 uint32_t resolution);

#endif
