/* SPDX-License-Identifier: MIT */
/* Empties the kernel's table of rows. */
#ifndef IOLENS_ROWS_H
#define IOLENS_ROWS_H

#include "bpf/layout.h"

/* Hands over each row in use, and frees it. One that a program holds waits for the next time. */
void rows_drain(void (*take)(const struct kernel_row *row, void *context), void *context);

#endif
