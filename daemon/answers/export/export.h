/* SPDX-License-Identifier: MIT */
/* The records of docs/archive-format.md. Each function adds some to an open list. */
#ifndef IOLENS_EXPORT_H
#define IOLENS_EXPORT_H

#include "daemon/answers/call_view.h"
#include "daemon/recording/members.h"
#include "daemon/recording/store/history.h"

void export_open_record(struct buffer *out, const char *kind);

void export_catalogue(struct buffer *out, const struct recording *recording);

struct state_request {
	int64_t since_ns; /* what was over by then is left out */
	uint64_t
		told_ns; /* so are the filesystems that have not changed since the page made then */
	uint64_t now_ns;
};

/* Into an empty buffer. Returns a digest of the state, for which `told_ns` makes no difference. */
uint32_t export_state(struct buffer *out, const struct recording *recording,
		      struct state_request request);
/* What changes with each tick. */
void export_present(struct buffer *out, const struct call_view *view);
/* Those that ended in the period; of the slow ones only the `most` longest. */
void export_calls(struct buffer *out, const struct call_view *view, struct period period,
		  size_t most);

/*
 * For `files` and `processes`, the sum of their steps that overlap the period and end after
 * `written_ns`, which it moves on. Returns how many entries it went through.
 */
size_t export_usage(struct buffer *out, const struct call_view *view, struct period period,
		    int64_t written_ns[USAGE_OF_COUNT]);

/* A step's record, written in pieces. Ticks may come in between. */
struct step_encoder;

/* With a resolution of 0, it is the running totals. */
struct step_encoder *step_encoder_new(struct store *store, const struct step *step,
				      uint32_t resolution);
/* Spends of the effort, in rough nanoseconds. Returns whether more is waiting. */
bool step_encoder_work(struct step_encoder *encoder, struct buffer *out, int64_t *effort);
size_t step_encoder_bytes(const struct step_encoder *encoder);
void step_encoder_free(struct step_encoder *encoder);

#endif
