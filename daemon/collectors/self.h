/* SPDX-License-Identifier: MIT */
/* What the self collector does outside its turn in a tick. */
#ifndef IOLENS_SELF_H
#define IOLENS_SELF_H

#include "daemon/recording/recording.h"

/* Fills in the CPU time and the memory. */
void self_measure_cost(struct own_cost *cost);
/* Adds what the BPF programs have counted as lost since the last call. */
void self_take_kernel_losses(struct losses *losses);

#endif
