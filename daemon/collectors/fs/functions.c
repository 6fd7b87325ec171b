// SPDX-License-Identifier: MIT
#include "daemon/collectors/fs/functions.h"

#include <stdio.h>
#include <stdlib.h>

#include "bpf/layout.h"
#include "daemon/kernel/btf.h"
#include "daemon/kernel/hook_set.h"
#include "fs_functions.skel.h"
#include "proto/memory.h"

/* What the programs take each kind of function to look like. */
static const struct shape {
	const char *name; /* as in the names of its programs */
	enum fs_op op;
	int arity;
	int argument;
	const char *points_to;
} shapes[SITE_KIND_COUNT] = {
	[SITE_READ] = { "read", OP_READ, 2, 0, "kiocb" },
	[SITE_WRITE] = { "write", OP_WRITE, 2, 0, "kiocb" },
	[SITE_OPEN] = { "open", OP_OPEN, 2, 1, "file" },
	[SITE_ATOMIC_OPEN] = { "atomic_open", OP_OPEN, 5, 2, "file" },
	[SITE_FSYNC] = { "fsync", OP_FSYNC, 4, 0, "file" },
	[SITE_GETATTR] = { "getattr", OP_GETATTR, 5, 1, "path" },
	[SITE_UNLINK] = { "unlink", OP_UNLINK, 2, 1, "dentry" },
	[SITE_RENAME] = { "rename", OP_RENAME, 6, 2, "dentry" },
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
	if (!site->optional && !hooks->gaps[op_of(site)])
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

/* Returns why the function cannot be hooked, or NULL. Without BTF a kprobe has to trust it. */
static const char *check_shape(const struct function_hooks *hooks, const struct site *site)
{
	const char *module = module_of(hooks, site);
	const struct shape *shape = &shapes[site->kind];
	int arity = kernel_function_arity(module, site->function);

	if (arity < 0)
		return hooks->method == HOOKS_FENTRY ? "the kernel's BTF does not list it" : NULL;
	if ((hooks->method == HOOKS_FENTRY && arity != shape->arity) ||
	    !kernel_function_takes(module, site->function, shape->argument, shape->points_to))
		return "it has other arguments in this kernel";
	return NULL;
}

/*
 * The exit comes first and goes last, so that no entry is left without one. Only fentry's skipped
 * entries are read from the kernel: the programs notice the other skips, as half of a pair.
 */
static void add_site(struct function_hooks *hooks, const struct site *site, int copy)
{
	const struct fs_functions_bpf *object = hooks->set.skeleton;
	struct hook leave = { .target = site->function, .optional = true, .skips_uncounted = true };
	struct hook enter = { .target = site->function, .with_previous = true };

	if (hooks->method == HOOKS_FENTRY) {
		leave.program = program_named(hooks, "leave", site, copy);
		enter.program = program_named(hooks, "enter", site, copy);
		leave.module = enter.module = module_of(hooks, site);
	} else {
		leave.program = object->progs.probe_return;
		enter.program = program_named(hooks, "probe", site, -1);
		enter.skips_uncounted = true;
	}
	hooks->site_of[hooks->set.count] = hooks->site_of[hooks->set.count + 1] = site;
	hook_set_append(&hooks->set, leave);
	hook_set_append(&hooks->set, enter);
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

struct function_hooks *function_hooks_load(const struct fs_driver *driver, enum hook_method method,
					   bool attribution, const char **reason)
{
	struct function_hooks *hooks = xcalloc(1, sizeof(*hooks));
	struct fs_functions_bpf *object = hook_set_open(&hooks->set, fs_functions);

	hooks->driver = driver;
	hooks->method = method;
	if (object) {
		object->rodata->fs_type = driver->type;
		object->rodata->attribution = attribution;
		choose_programs(hooks);
	}
	if (hooks->set.count && hook_set_step(&hooks->set))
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
		return hooks->gaps[op];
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
