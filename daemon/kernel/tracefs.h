/* SPDX-License-Identifier: MIT */
/* Perf events from tracefs, which is the only way to ask for more than a few pending returns. */
#ifndef IOLENS_TRACEFS_H
#define IOLENS_TRACEFS_H

#include <stdbool.h>

/* `name` is GROUP/EVENT. Returns a perf event's descriptor, or a negative errno. */
int tracefs_open_event(const char *name);
bool tracefs_has_event(const char *name);

bool tracefs_takes_probes(void);
/* Returns a perf event's descriptor and the probe's number, or a negative errno. */
int tracefs_open_kretprobe(const char *function, unsigned int *number);
void tracefs_remove(unsigned int number);
/* Removes every daemon's probes that are not in use, such as those that a killed one left. */
void tracefs_remove_idle(void);
bool tracefs_holds(int fd);

#endif
