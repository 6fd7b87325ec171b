/* SPDX-License-Identifier: MIT */
/* The output of a monitoring plugin: a state, one line, performance data, then notes. */
#ifndef IOLENS_PLUGIN_H
#define IOLENS_PLUGIN_H

#include "client/lib/failure.h"
#include "client/lib/range.h"

/* These are the exit codes. */
enum plugin_state {
	PLUGIN_OK,
	PLUGIN_WARNING,
	PLUGIN_CRITICAL,
	PLUGIN_UNKNOWN,
};

struct threshold {
	bool given;
	struct range range;
};

struct verdict {
	enum plugin_state state;
	char *text, *performance;
	cJSON *notes; /* for caveat_add() */
};

bool parse_plugin_state(const char *text, enum plugin_state *state);

void verdict_init(struct verdict *verdict);
/* The worst state wins, and its words come first: CRITICAL, UNKNOWN, WARNING, OK. */
void verdict_add(struct verdict *verdict, enum plugin_state state, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Adds performance data. value may be NAN, and the thresholds NULL. */
void verdict_measure(struct verdict *verdict, const char *name, double value, const char *unit,
		     const struct threshold *warn, const struct threshold *crit);
/* Prints and releases it. Returns the exit code. */
int verdict_finish(struct verdict *verdict);
/* A failure as an UNKNOWN verdict. */
int plugin_report(const struct failure *failure);

#endif
