// SPDX-License-Identifier: MIT
#include "daemon/kernel/btf.h"

#include <bpf/btf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NAME_SIZE 64

static struct btf *kernel;
static struct btf *module_types;
static char module_name[NAME_SIZE];

/* A module's types include the kernel's. */
static const struct btf *types_of(const char *module)
{
	char path[128];

	if (!kernel)
		kernel = btf__load_vmlinux_btf();
	if (!kernel || !module)
		return kernel;
	if (strcmp(module, module_name) != 0) {
		btf__free(module_types);
		snprintf(module_name, sizeof(module_name), "%s", module);
		snprintf(path, sizeof(path), "/sys/kernel/btf/%s", module);
		module_types = access(path, R_OK) == 0 ? btf__parse_split(path, kernel) : NULL;
	}
	return module_types ? module_types : kernel;
}

static __u32 find_id(const struct btf *types, const char *name, __u32 kind)
{
	/* From the end, where a module's own types are. */
	for (__u32 id = types ? btf__type_cnt(types) : 1; --id;) {
		const struct btf_type *type = btf__type_by_id(types, id);

		if (btf_kind(type) == kind &&
		    strcmp(btf__name_by_offset(types, type->name_off), name) == 0)
			return id;
	}
	return 0;
}

static const struct btf_type *find(const struct btf *types, const char *name, __u32 kind)
{
	__u32 id = find_id(types, name, kind);

	return id ? btf__type_by_id(types, id) : NULL;
}

int kernel_function_id(const char *module, const char *function, bool *in_module)
{
	__u32 id = find_id(types_of(module), function, BTF_KIND_FUNC);

	*in_module = id && id >= btf__type_cnt(kernel);
	return (int)id;
}

static const struct btf_type *prototype(const struct btf *types, const char *function)
{
	const struct btf_type *type = find(types, function, BTF_KIND_FUNC);

	return type ? btf__type_by_id(types, type->type) : NULL;
}

static const struct btf_type *bare(const struct btf *types, __u32 id)
{
	const struct btf_type *type = btf__type_by_id(types, id);

	while (btf_is_mod(type) || btf_is_typedef(type))
		type = btf__type_by_id(types, type->type);
	return type;
}

int kernel_function_arity(const char *module, const char *function)
{
	const struct btf_type *type = prototype(types_of(module), function);

	return type ? btf_vlen(type) : -1;
}

bool kernel_function_takes(const char *module, const char *function, int argument,
			   const char *struct_name)
{
	const struct btf *types = types_of(module);
	const struct btf_type *type = prototype(types, function);

	if (!type || argument >= btf_vlen(type))
		return false;
	type = bare(types, btf_params(type)[argument].type);
	return btf_is_ptr(type) &&
	       strcmp(btf__name_by_offset(types, bare(types, type->type)->name_off), struct_name) ==
		       0;
}

bool kernel_has_tracepoint(const char *module, const char *tracepoint)
{
	char name[128];

	snprintf(name, sizeof(name), "btf_trace_%s", tracepoint);
	return find(types_of(module), name, BTF_KIND_TYPEDEF);
}

int kernel_field_offset(const char *module, const char *struct_name, const char *field)
{
	const struct btf *types = types_of(module);
	const struct btf_type *type = find(types, struct_name, BTF_KIND_STRUCT);

	for (__u32 i = 0; type && i < btf_vlen(type); i++)
		if (strcmp(btf__name_by_offset(types, btf_members(type)[i].name_off), field) == 0)
			return (int)btf_member_bit_offset(type, i) / 8;
	return -1;
}

int kernel_constant(const char *name)
{
	const struct btf *types = types_of(NULL);

	for (__u32 id = types ? btf__type_cnt(types) : 1; --id;) {
		const struct btf_type *type = btf__type_by_id(types, id);

		for (__u32 i = 0; btf_is_enum(type) && i < btf_vlen(type); i++)
			if (strcmp(btf__name_by_offset(types, btf_enum(type)[i].name_off), name) ==
			    0)
				return btf_enum(type)[i].val;
	}
	return -1;
}

void kernel_btf_release(void)
{
	btf__free(module_types);
	btf__free(kernel);
	module_types = NULL;
	kernel = NULL;
	module_name[0] = '\0';
}
