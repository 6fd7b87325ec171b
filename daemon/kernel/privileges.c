// SPDX-License-Identifier: MIT
#include "daemon/kernel/privileges.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/kernel/files.h"

#define PROC_PID_INIT_INO 0xeffffffcU

bool has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & (1U << (capability & 31));
}

bool may_trace(void)
{
	return has_capability(CAP_SYS_ADMIN) ||
	       (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

bool kernel_has_btf(const char *path)
{
	char start[8];

	return read_kernel_file(path, start, sizeof(start)) > 0;
}

bool sees_all_processes(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) != 0 || namespace.st_ino == PROC_PID_INIT_INO;
}

bool kernel_is_locked_down(void)
{
	char text[4096];

	if (read_kernel_file("/sys/kernel/security/lockdown", text, sizeof(text)) > 0)
		return strstr(text, "[confidentiality]");
	return read_kernel_file("/proc/cmdline", text, sizeof(text)) > 0 &&
	       strstr(text, "lockdown=confidentiality");
}
