/* SPDX-License-Identifier: MIT */
/*
 * The test at each tick of whether `why` is worth asking. It judges nothing: it only notices that
 * some series takes more time than it has lately.
 */
#ifndef IOLENS_WATCH_GATE_H
#define IOLENS_WATCH_GATE_H

#include "daemon/recording/recording.h"
#include "daemon/recording/store/hash.h"

enum alarm {
	ALARM_NONE,
	ALARM_BUSY,  /* calls have taken enough time for a finding, but no more than usual */
	ALARM_RISEN, /* they take more than usual */
	ALARM_URGENT,
};

/* Starts zeroed. */
struct gate {
	struct hash_table by_series;
	struct buffer habits; /* of struct habit * */
	uint64_t tick;
	double busy_ns;
	enum alarm alarm; /* the highest since gate_reset() */
};

/* Takes in the last tick. What is seen without `learns` does not become usual. */
void gate_tick(struct gate *gate, const struct recording *recording, bool learns);
void gate_reset(struct gate *gate);
void gate_release(struct gate *gate);

#endif
