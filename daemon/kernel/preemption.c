// SPDX-License-Identifier: MIT
#include "daemon/kernel/preemption.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "daemon/kernel/btf.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/files.h"
#include "daemon/kernel/hook_set.h"
#include "daemon/kernel/tracefs.h"
#include "preemption.skel.h"

/* Negative if the kernel does not list its variables, or hides their addresses. */
static int dynamic_mode(void)
{
	struct hook_set set = { 0 };
	struct preemption_bpf *object = hook_set_open(&set, preemption);

	if (object)
		hook_set_include(&set, object->progs.iolens_preempt);
	int mode = object && !hook_set_attach(&set)
			   ? program_invoke(object->progs.iolens_preempt, 0, -1)
			   : -1;

	hook_set_close(&set);
	return mode;
}

static bool find_out(void)
{
	struct utsname system = { 0 };
	char options[4096];

	uname(&system);
	if (!strstr(system.version, "PREEMPT_DYNAMIC"))
		return strstr(system.version, "PREEMPT");
	int mode = dynamic_mode();

	if (mode >= 0)
		return mode != kernel_constant("preempt_dynamic_none") &&
		       mode != kernel_constant("preempt_dynamic_voluntary");
	read_kernel_file("/proc/cmdline", options, sizeof(options));
	return !strstr(options, "preempt=none") && !strstr(options, "preempt=voluntary");
}

bool kernel_preempts(void)
{
	static bool known, preempts;

	if (!known)
		preempts = find_out();
	known = true;
	return preempts;
}

/* Nothing in the kernel's types shows this. */
bool kernel_preempts_tracepoints(void)
{
	struct utsname system = { 0 };

	uname(&system);
	return strtol(system.release, NULL, 10) >= 7 && kernel_preempts();
}

enum hook_method hook_method_after(enum hook_method method)
{
	/* With the kernel's own small pool, kprobes would lose the slow calls. */
	bool kprobes_first = kernel_preempts() && tracefs_takes_probes();

	if (method == HOOKS_AUTO)
		return kprobes_first ? HOOKS_KPROBE : HOOKS_FENTRY;
	if (method == HOOKS_FENTRY && !kprobes_first)
		return HOOKS_KPROBE;
	return method == HOOKS_KPROBE && kprobes_first ? HOOKS_FENTRY : HOOKS_SYSCALL;
}
