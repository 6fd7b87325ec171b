/* SPDX-License-Identifier: MIT */
/* Kretprobes defined in tracefs: the only way to ask for more than a few pending returns. */
#ifndef IOLENS_TRACEFS_H
#define IOLENS_TRACEFS_H

/* Returns a perf event's descriptor and the probe's number, or a negative errno. */
int tracefs_open_kretprobe(const char *function, unsigned int *number);
void tracefs_remove(unsigned int number);

#endif
