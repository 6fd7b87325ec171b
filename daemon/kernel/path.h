/* SPDX-License-Identifier: MIT */
/* A path as a BPF program walked it, turned into text. */
#ifndef IOLENS_KERNEL_PATH_H
#define IOLENS_KERNEL_PATH_H

#include "bpf/layout.h"

/* A label value such as "/a/b", or "/" without any names. Release with free(). */
char *kernel_path_label(const struct kernel_path *path);

#endif
