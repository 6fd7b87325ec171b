// SPDX-License-Identifier: MIT
#include "daemon/kernel/hooks.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/kernel/privileges.h"
#include "daemon/kernel/refusals.h"
#include "daemon/kernel/symbols.h"
#include "daemon/kernel/tracefs.h"

/* The kernel's own, which it does not mean to show to programs. */
#define ENOTSUPP 524

static bool handed_over;

static int keep(struct hook *hook, struct bpf_link *link)
{
	hook->link = link;
	return link ? 0 : -errno;
}

static int attach_kprobe(struct hook *hook)
{
	int error = keep(hook, bpf_program__attach_kprobe(hook->program, false, hook->target));
	char *copy = error && hook->any_copy ? kernel_function_copy(hook->target) : NULL;

	if (copy)
		error = keep(hook, bpf_program__attach_kprobe(hook->program, false, copy));
	free(copy);
	return error;
}

/* Takes over the descriptor, which may be a negative errno. */
static int attach_to_event(struct hook *hook, int event)
{
	if (event < 0)
		return event;
	int error = keep(hook, bpf_program__attach_perf_event(hook->program, event));

	if (error)
		close(event);
	return error;
}

/* Through tracefs if it can be written, since only there can we ask for many pending returns. */
static int attach_kretprobe(struct hook *hook)
{
	if (!attach_to_event(hook, tracefs_open_kretprobe(hook->target, &hook->tracefs_event)))
		return 0;
	hook_detach(hook);
	return keep(hook, bpf_program__attach_kprobe(hook->program, true, hook->target));
}

int hook_attach(struct hook *hook)
{
	const char *section = bpf_program__section_name(hook->program);

	if (refusal_of(hook->program))
		return refusal_of(hook->program);
	if (strcmp(section, "tracepoint") == 0)
		return attach_to_event(hook, tracefs_open_event(hook->target));
	if (strcmp(section, "kprobe") == 0)
		return attach_kprobe(hook);
	if (strcmp(section, "kretprobe") == 0)
		return attach_kretprobe(hook);
	if (strcmp(section, "raw_tp") == 0)
		return keep(hook, bpf_program__attach_raw_tracepoint(hook->program, hook->target));
	return keep(hook, bpf_program__attach(hook->program));
}

void hook_detach(struct hook *hook)
{
	if (handed_over && hook->link)
		bpf_link__disconnect(hook->link);
	bpf_link__destroy(hook->link);
	if (hook->tracefs_event && !handed_over)
		tracefs_remove(hook->tracefs_event);
	hook->link = NULL;
	hook->tracefs_event = 0;
}

static bool is_hook(int fd)
{
	char path[32];
	char target[32] = { 0 };

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return readlink(path, target, sizeof(target) - 1) > 0 &&
	       (strstr(target, "anon_inode:bpf") == target ||
		strcmp(target, "anon_inode:[perf_event]") == 0);
}

static void close_all_but(int kept, bool (*also_kept)(int fd))
{
	DIR *open_files = opendir("/proc/self/fd");

	for (const struct dirent *entry; open_files && (entry = readdir(open_files));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd != kept && fd != dirfd(open_files) && !tracefs_holds(fd) &&
		    !(also_kept && also_kept(fd)))
			close(fd);
	}
	if (open_files)
		closedir(open_files);
}

void hooks_hand_over(void)
{
	int parent_lives[2];
	sigset_t all;
	char nothing;

	if (pipe(parent_lives))
		return;
	pid_t child = fork();

	if (child) {
		handed_over = child > 0;
		return;
	}
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	close_all_but(parent_lives[0], is_hook);
	/* Whoever closes a hook last does the waiting, so that must not be the daemon. */
	while (read(parent_lives[0], &nothing, 1) > 0)
		;
	close_all_but(-1, NULL);
	tracefs_remove_idle();
	_exit(EXIT_SUCCESS);
}

uint64_t hook_new_skips(struct hook *hook)
{
	struct bpf_prog_info info = { 0 };
	__u32 size = sizeof(info);

	if (bpf_obj_get_info_by_fd(bpf_program__fd(hook->program), &info, &size) ||
	    info.recursion_misses < hook->skips_seen)
		return 0;
	uint64_t skips = info.recursion_misses - hook->skips_seen;

	hook->skips_seen = info.recursion_misses;
	return skips;
}

const char *bpf_failure_text(int error)
{
	if (kernel_is_locked_down())
		return "kernel lockdown is set to confidentiality, which forbids tracing (boot "
		       "with lockdown=integrity)";
	if (refusal_text(error))
		return refusal_text(error);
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
