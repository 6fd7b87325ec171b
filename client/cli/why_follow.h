/* SPDX-License-Identifier: MIT */
/* iolens why --follow: a line when a finding opens, changes its cause, and ends. */
#ifndef IOLENS_WHY_FOLLOW_H
#define IOLENS_WHY_FOLLOW_H

#include "client/cli/view.h"

/* Returns the exit code, when the daemon or the reader has gone. */
int follow_findings(struct view *view);

#endif
