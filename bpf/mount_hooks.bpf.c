// SPDX-License-Identifier: MIT
/* Mount changes by function hooks: any API, any namespace, and the kernel's own mounts too. */
#include "bpf/filesystems.h"
#include "bpf/registers.h"

/*
 * The change is not made yet at their entry, but both functions hold the lock that a reader of
 * mountinfo waits for, so the daemon cannot read too soon.
 */
SEC("?fentry/attach_recursive_mnt")
int enter_mount(__u64 *args)
{
	announce_mount_change();
	return 0;
}

SEC("?fentry/umount_tree")
int enter_unmount(__u64 *args)
{
	announce_mount_change();
	return 0;
}

SEC("?fentry/generic_shutdown_super")
int enter_shutdown(__u64 *args)
{
	fs_retire(address_of((void *)args[0]));
	return 0;
}

SEC("?kprobe")
int probe_change(struct pt_regs *regs)
{
	announce_mount_change();
	return 0;
}

SEC("?kprobe")
int probe_shutdown(struct pt_regs *regs)
{
	fs_retire(FUNCTION_ARG0(regs));
	return 0;
}
