/* SPDX-License-Identifier: MIT */
/* Kretprobes defined in tracefs: the only way to ask for more than a few pending returns. */
#ifndef IOLENS_TRACEFS_H
#define IOLENS_TRACEFS_H

#include <stdbool.h>

/* Returns a perf event's descriptor and the probe's number, or a negative errno. */
int tracefs_open_kretprobe(const char *function, unsigned int *number);
void tracefs_remove(unsigned int number);
/* Removes every daemon's probes that are not in use, such as those that a killed one left. */
void tracefs_remove_idle(void);
bool tracefs_holds(int fd);

#endif
