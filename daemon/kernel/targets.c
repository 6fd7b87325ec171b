// SPDX-License-Identifier: MIT
#include "daemon/kernel/targets.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/kernel/btf.h"
#include "proto/memory.h"

struct target {
	const struct bpf_program *program;
	const char *module, *function;
	int module_fd; /* of its BTF; 0 until it is opened, and for the kernel itself */
};

static struct target *targets;
static size_t target_count;

static bool is_module(int fd, const char *module)
{
	char name[64] = "";
	struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
	__u32 size = sizeof(info);

	return !bpf_obj_get_info_by_fd(fd, &info, &size) && info.kernel_btf &&
	       strcmp(name, module) == 0;
}

/* A descriptor, or a negative errno. */
static int open_module_types(const char *module)
{
	__u32 id = 0;
	int error;

	while (!(error = bpf_btf_get_next_id(id, &id))) {
		int fd = bpf_btf_get_fd_by_id(id);

		if (fd >= 0 && is_module(fd, module))
			return fd;
		if (fd >= 0)
			close(fd);
	}
	return error;
}

static struct target *target_of(const struct bpf_program *program)
{
	for (size_t i = 0; i < target_count; i++)
		if (targets[i].program == program)
			return &targets[i];
	return NULL;
}

static int prepare_load(struct bpf_program *program, struct bpf_prog_load_opts *load, long unused)
{
	struct target *target = target_of(program);
	bool in_module = false;
	int id = target ? kernel_function_id(target->module, target->function, &in_module) : 0;

	if (!id)
		return -ESRCH;
	int fd = in_module ? open_module_types(target->module) : 0;

	if (fd < 0)
		return fd;
	target->module_fd = fd;
	load->attach_btf_id = id;
	load->attach_btf_obj_fd = fd;
	return 0;
}

static int attach(const struct bpf_program *program, long unused, struct bpf_link **link)
{
	*link = bpf_program__attach_trace(program);
	return *link ? 0 : -errno;
}

void targets_register(void)
{
	const struct libbpf_prog_handler_opts handler = {
		.sz = sizeof(handler),
		.prog_prepare_load_fn = prepare_load,
		.prog_attach_fn = attach,
	};

	libbpf_register_prog_handler("fentry.aimed", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY,
				     &handler);
	libbpf_register_prog_handler("fexit.aimed", BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT,
				     &handler);
}

void target_set(const struct bpf_program *program, const char *module, const char *function)
{
	targets = xreallocarray(targets, target_count + 1, sizeof(*targets));
	targets[target_count++] = (struct target){ program, module, function, 0 };
}

void targets_forget(const struct bpf_object *object)
{
	struct bpf_program *program;

	bpf_object__for_each_program (program, object) {
		struct target *target = target_of(program);

		if (!target)
			continue;
		if (target->module_fd)
			close(target->module_fd);
		*target = targets[--target_count];
	}
}
