// SPDX-License-Identifier: MIT
#include "daemon/kernel/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/kernel/privileges.h"
#include "daemon/kernel/tracefs.h"

/* The kernel's own, which it does not mean to show to programs. */
#define ENOTSUPP 524

static int keep(struct hook *hook, struct bpf_link *link)
{
	hook->link = link;
	return link ? 0 : -errno;
}

int hook_attach(struct hook *hook, const struct bpf_program *program)
{
	return keep(hook, bpf_program__attach(program));
}

int hook_attach_tracepoint(struct hook *hook, const struct bpf_program *program, const char *name)
{
	return keep(hook, bpf_program__attach_raw_tracepoint(program, name));
}

int hook_attach_kprobe(struct hook *hook, const struct bpf_program *program, const char *function)
{
	return keep(hook, bpf_program__attach_kprobe(program, false, function));
}

int hook_attach_kretprobe(struct hook *hook, const struct bpf_program *program,
			  const char *function)
{
	int event = tracefs_open_kretprobe(function, &hook->tracefs_event);

	if (event >= 0) {
		if (keep(hook, bpf_program__attach_perf_event(program, event)) == 0)
			return 0;
		close(event);
		hook_detach(hook);
	}
	return keep(hook, bpf_program__attach_kprobe(program, true, function));
}

void hook_detach(struct hook *hook)
{
	bpf_link__destroy(hook->link);
	if (hook->tracefs_event)
		tracefs_remove(hook->tracefs_event);
	*hook = (struct hook){ 0 };
}

uint64_t program_new_skips(const struct bpf_program *program, uint64_t *seen)
{
	struct bpf_prog_info info = { 0 };
	__u32 size = sizeof(info);

	if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) ||
	    info.recursion_misses < *seen)
		return 0;
	uint64_t skips = info.recursion_misses - *seen;

	*seen = info.recursion_misses;
	return skips;
}

const char *bpf_failure_text(int error)
{
	if (kernel_is_locked_down())
		return "kernel lockdown is set to confidentiality, which forbids tracing (boot "
		       "with lockdown=integrity)";
	if ((error == -EPERM || error == -EACCES) && !has_capability(CAP_SYS_ADMIN))
		return "the daemon lacks CAP_SYS_ADMIN";
	if (error == -EPERM)
		return "the kernel does not permit it";
	if (error == -ENOTSUPP || error == -EOPNOTSUPP)
		return "the kernel does not support it";
	if (error == -ENOENT || error == -ESRCH)
		return "the kernel lacks what it would attach to";
	return strerror(-error);
}
