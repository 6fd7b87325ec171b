// SPDX-License-Identifier: MIT
/* Hooks that do nothing: the floor under any tracer's cost. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("?tp_btf/sys_enter")
int syscall_enter(void *unused)
{
	return 0;
}

SEC("?tp_btf/sys_exit")
int syscall_exit(void *unused)
{
	return 0;
}

SEC("?fexit/lookup_fast")
int lookup_exit(void *unused)
{
	return 0;
}
