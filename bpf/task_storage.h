/* SPDX-License-Identifier: MIT */
/* A value for each task that needs one. The kernel frees it with the task. */
#ifndef IOLENS_BPF_TASK_STORAGE_H
#define IOLENS_BPF_TASK_STORAGE_H

#include "bpf/kernel.h"

#define TASK_STORAGE(name, value_type)                                                             \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_TASK_STORAGE);                                           \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                              \
		__type(key, int);                                                                  \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

/* The running task's value. A new one is all zeros; making it can fail. */
static __always_inline void *own_storage(void *map, bool create)
{
	return bpf_task_storage_get(map, bpf_get_current_task_btf(), NULL,
				    create ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
}

#endif
