// SPDX-License-Identifier: MIT
#include "daemon/collectors/fs/functions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bpf/layout.h"
#include "daemon/kernel/btf.h"
#include "daemon/kernel/hook_set.h"
#include "fs_functions.skel.h"
#include "proto/memory.h"

#define ANY_ARITY 0

enum ends {
	BOTH_ENDS,
	ONLY_EXIT,
	ONLY_ENTRY, /* its exit is the site before it */
};

/* What the programs take each kind of function to look like. */
static const struct shape {
	const char *name; /* as in the names of its programs */
	enum fs_op op;
	short arity;
	short argument;
	const char *points_to; /* NULL: no argument is read */
	enum ends ends;
} shapes[SITE_KIND_COUNT] = {
	[SITE_READ] = { "read", OP_READ, 2, 0, "kiocb" },
	[SITE_WRITE] = { "write", OP_WRITE, 2, 0, "kiocb" },
	[SITE_OPEN] = { "open", OP_OPEN, 2, 1, "file" },
	[SITE_ATOMIC_OPEN] = { "atomic_open", OP_OPEN, 5, 2, "file" },
	[SITE_FSYNC] = { "fsync", OP_FSYNC, 4, 0, "file" },
	[SITE_GETATTR] = { "getattr", OP_GETATTR, 5, 1, "path" },
	[SITE_UNLINK] = { "unlink", OP_UNLINK, 2, 1, "dentry" },
	[SITE_RENAME] = { "rename", OP_RENAME, 6, 2, "dentry" },
	[SITE_LOOKUP] = { "lookup", OP_LOOKUP, ANY_ARITY, 1, "dentry" },
	[SITE_CREATE] = { "create", OP_CREATE, ANY_ARITY, 2, "dentry" },
	[SITE_FLUSH] = { "flush", OP_CLOSE, ANY_ARITY, 0, "file" },
	[SITE_READDIR] = { "readdir", OP_READDIR, ANY_ARITY, 0, "file" },
	[SITE_MAKE_NODE] = { "make_node", OP_CREATE, ANY_ARITY, 2, "dentry" },
	[SITE_LINK] = { "link", OP_CREATE, ANY_ARITY, 0, "dentry" },
	[SITE_MKDIR] = { "mkdir", OP_MKDIR, ANY_ARITY, 2, "dentry" },
	[SITE_RMDIR] = { "rmdir", OP_RMDIR, ANY_ARITY, 2, "dentry" },
	[SITE_SETATTR] = { "setattr", OP_SETATTR, ANY_ARITY, 1, "dentry" },
	[SITE_FALLOCATE] = { "fallocate", OP_FALLOCATE, ANY_ARITY, 0, "file" },
	[SITE_SYNCFS] = { "syncfs", OP_SYNC, ANY_ARITY, 0, "super_block" },
	[SITE_SYNC] = { "sync", OP_SYNC, ANY_ARITY, 0, "super_block" },
	[SITE_SYNC_RANGE] = { "sync_range", OP_SYNC, ANY_ARITY, 0, "file" },
	[SITE_EVICT] = { "evict", OP_CLOSE, ANY_ARITY, 0, "inode" },
	[SITE_FAULT] = { "fault", OP_FAULT, ANY_ARITY, 0, "vm_fault" },
	[SITE_WRITE_FAULT] = { "write_fault", OP_FAULT, ANY_ARITY, 0, "vm_fault" },
	[SITE_SPLICE_READ] = { "splice_read", OP_READ, 5, 0, "file" },
	[SITE_UNLINK_END] = { "unlink_end", OP_UNLINK, .ends = ONLY_EXIT },
	[SITE_RENAME_END] = { "rename_end", OP_RENAME, .ends = ONLY_EXIT },
	[SITE_OPEN_END] = { "open_end", OP_OPEN, .ends = ONLY_EXIT },
	[SITE_COPY_UP] = { "copy_up", OP_OPEN, .ends = ONLY_ENTRY },
};

struct function_hooks {
	const struct fs_driver *driver;
	enum hook_method method;
	struct hook_set set;
	const struct site *site_of[2 * MAX_SITES]; /* for each hook in the set */
	char *gaps[OP_COUNT];
};

static enum fs_op op_of(const struct site *site)
{
	return shapes[site->kind].op;
}

static void note_gap(struct function_hooks *hooks, const struct site *site, const char *why)
{
	if ((!site->optional || strstr(why, KERNEL_REFUSED)) && !hooks->gaps[op_of(site)])
		hooks->gaps[op_of(site)] =
			xasprintf("%s cannot be hooked: %s", site->function, why);
}

static struct bpf_program *program_named(struct function_hooks *hooks, const char *role,
					 const struct site *site, int copy)
{
	const struct fs_functions_bpf *object = hooks->set.skeleton;
	char name[64];

	snprintf(name, sizeof(name), copy < 0 ? "%s_%s" : "%s_%s_%d", role, shapes[site->kind].name,
		 copy);
	return bpf_object__find_program_by_name(object->obj, name);
}

static const char *module_of(const struct function_hooks *hooks, const struct site *site)
{
	return site->module ? site->module : hooks->driver->module;
}

static const char *function_of(const struct function_hooks *hooks, const struct site *site)
{
	return site->new_name && kernel_function_arity(module_of(hooks, site), site->new_name) >= 0
		       ? site->new_name
		       : site->function;
}

/* Returns why the function cannot be hooked, or NULL. Without BTF a kprobe has to trust it. */
static const char *check_shape(const struct function_hooks *hooks, const struct site *site)
{
	const char *module = module_of(hooks, site), *function = function_of(hooks, site);
	const struct shape *shape = &shapes[site->kind];
	int arity = kernel_function_arity(module, function);

	if (arity < 0)
		return hooks->method == HOOKS_FENTRY ? "the kernel's BTF does not list it" : NULL;
	if ((hooks->method == HOOKS_FENTRY && shape->arity != ANY_ARITY && arity != shape->arity) ||
	    (shape->points_to &&
	     !kernel_function_takes(module, function, shape->argument, shape->points_to)))
		return "it has other arguments in this kernel";
	if (shape->ends == ONLY_ENTRY && hooks->gaps[shape->op])
		return "its other end is not hooked";
	return NULL;
}

static void add_hook(struct function_hooks *hooks, const struct site *site, struct hook hook)
{
	hook.target = function_of(hooks, site);
	if (hooks->method == HOOKS_FENTRY)
		hook.module = module_of(hooks, site);
	hooks->site_of[hooks->set.count] = site;
	hook_set_append(&hooks->set, hook);
}

static void add_exit(struct function_hooks *hooks, const struct site *site, int copy)
{
	struct fs_functions_bpf *object = hooks->set.skeleton;
	const struct shape *shape = &shapes[site->kind];
	struct hook leave = { .optional = true, .skips_uncounted = true };

	if (hooks->method != HOOKS_FENTRY)
		leave.program = shape->ends == ONLY_EXIT ? object->progs.probe_end
							 : object->progs.probe_return;
	else
		leave.program = program_named(hooks, "leave", site, copy);
	if (hooks->method == HOOKS_FENTRY && shape->arity == ANY_ARITY)
		object->rodata->arities[site->kind][copy] = (uint8_t)kernel_function_arity(
			module_of(hooks, site), function_of(hooks, site));
	add_hook(hooks, site, leave);
}

/*
 * The exit comes first and goes last, so that no entry is left without one. Only fentry's skipped
 * entries are read from the kernel: the programs notice the other skips, as half of a pair.
 */
static void add_site(struct function_hooks *hooks, const struct site *site, int copy)
{
	bool by_fentry = hooks->method == HOOKS_FENTRY;

	if (shapes[site->kind].ends != ONLY_ENTRY)
		add_exit(hooks, site, copy);
	if (shapes[site->kind].ends != ONLY_EXIT)
		add_hook(hooks, site,
			 (struct hook){
				 .program = by_fentry ? program_named(hooks, "enter", site, copy)
						      : program_named(hooks, "probe", site, -1),
				 .with_previous = true,
				 .skips_uncounted = !by_fentry,
			 });
}

static void choose_programs(struct function_hooks *hooks)
{
	int copies[SITE_KIND_COUNT] = { 0 };

	for (size_t i = 0; i < MAX_SITES && hooks->driver->sites[i].function; i++) {
		const struct site *site = &hooks->driver->sites[i];
		const char *why = check_shape(hooks, site);

		if (why)
			note_gap(hooks, site, why);
		else
			add_site(hooks, site, copies[site->kind]++);
	}
}

static uint64_t reissued_flag(void)
{
	static uint64_t flag;
	static bool known;

	if (!known) {
		int bit = kernel_constant("REQ_F_BL_NO_RECYCLE_BIT");

		flag = bit < 0 ? 0 : UINT64_C(1) << bit;
		known = true;
	}
	return flag;
}

struct function_hooks *function_hooks_load(const struct fs_driver *driver, enum hook_method method,
					   bool attribution, const struct function_hooks *vfs,
					   const char **reason)
{
	struct function_hooks *hooks = xcalloc(1, sizeof(*hooks));
	struct fs_functions_bpf *object = hook_set_open(&hooks->set, fs_functions);

	hooks->driver = driver;
	hooks->method = method;
	if (object) {
		object->rodata->fs_type = driver->type;
		object->rodata->attribution = attribution;
		object->rodata->removals_have_ends =
			vfs && !vfs->gaps[OP_UNLINK] && !vfs->gaps[OP_RENAME];
		object->rodata->reissued_flag = reissued_flag();
		choose_programs(hooks);
	}
	while (hooks->set.count && hooks->set.needs_loading)
		hook_set_step(&hooks->set);
	if (hooks->set.count)
		return hooks;
	*reason = hooks->set.error ? bpf_failure_text(hooks->set.error)
				   : "the kernel has no BTF for its functions";
	function_hooks_free(hooks);
	return NULL;
}

bool function_hooks_attach_next(struct function_hooks *hooks)
{
	size_t next = hooks->set.tried;
	bool more = hook_set_step(&hooks->set);

	if (next < hooks->set.count && hooks->set.hooks[next].error)
		note_gap(hooks, hooks->site_of[next],
			 bpf_failure_text(hooks->set.hooks[next].error));
	return more;
}

bool function_hooks_detach_next(struct function_hooks *hooks)
{
	return hook_set_step_back(&hooks->set);
}

void function_hooks_free(struct function_hooks *hooks)
{
	if (!hooks)
		return;
	hook_set_close(&hooks->set);
	for (size_t op = 0; op < OP_COUNT; op++)
		free(hooks->gaps[op]);
	free(hooks);
}

const char *function_hooks_gap(const struct function_hooks *hooks, enum fs_op op)
{
	if (op != OP_COUNT)
		return hooks->gaps[op == OP_TRUNCATE ? OP_SETATTR : op];
	for (size_t i = 0; i < hooks->set.count; i++)
		if (hooks->set.hooks[i].link)
			return NULL;
	return hooks->gaps[op_of(&hooks->driver->sites[0])];
}

bool function_hooks_have_small_pool(const struct function_hooks *hooks)
{
	for (size_t i = 0; hooks->method == HOOKS_KPROBE && i < hooks->set.count; i++) {
		const struct hook *hook = &hooks->set.hooks[i];
		bool is_exit = !hook->with_previous;

		if (is_exit && hook->link && !hook->tracefs_event)
			return true;
	}
	return false;
}

uint64_t function_hooks_new_skips(struct function_hooks *hooks)
{
	return hook_set_new_skips(&hooks->set);
}
