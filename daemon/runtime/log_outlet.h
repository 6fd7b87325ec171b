/* SPDX-License-Identifier: MIT */
/* Keeps the daemon from waiting for its standard error: a line that finds no room is lost. */
#ifndef IOLENS_LOG_OUTLET_H
#define IOLENS_LOG_OUTLET_H

/* It may fork, so call it while the process is small. */
void log_outlet_start(void);
/* Gives the last lines a moment to be written. Later ones are written directly. */
void log_outlet_stop(void);

#endif
