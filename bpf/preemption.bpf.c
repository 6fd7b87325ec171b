// SPDX-License-Identifier: MIT
/* Reads how a kernel with PREEMPT_DYNAMIC is set. Under lockdown, debugfs does not tell. */
#include "bpf/kernel.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Returns one of the kernel's preempt_dynamic_* constants, or -1. */
SEC("syscall")
int iolens_preempt(void *unused)
{
	static const char name[] = "preempt_dynamic_mode";
	__u64 address;
	int mode;

	if (bpf_kallsyms_lookup_name(name, sizeof(name), 0, &address) ||
	    bpf_probe_read_kernel(&mode, sizeof(mode), (void *)address))
		return -1;
	return mode;
}
