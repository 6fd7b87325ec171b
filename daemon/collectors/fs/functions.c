// SPDX-License-Identifier: MIT
#include "daemon/collectors/fs/functions.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/kernel/btf.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hooks.h"
#include "daemon/kernel/targets.h"
#include "fs_functions.skel.h"
#include "proto/memory.h"

/* What the programs take each kind of function to look like. */
static const struct shape {
	const char *name;
	int arity;
	int argument;
	const char *points_to;
} shapes[SITE_KIND_COUNT] = {
	[SITE_READ] = { "read", 2, 0, "kiocb" },      [SITE_WRITE] = { "write", 2, 0, "kiocb" },
	[SITE_OPEN] = { "open", 2, 1, "file" },       [SITE_FSYNC] = { "fsync", 4, 0, "file" },
	[SITE_GETATTR] = { "getattr", 5, 1, "path" }, [SITE_UNLINK] = { "unlink", 2, 1, "dentry" },
	[SITE_RENAME] = { "rename", 6, 2, "dentry" }, [SITE_LOOKUP] = { "lookup", 5, 2, "file" },
};

struct hooked_site {
	struct bpf_program *enter, *leave; /* NULL when the function cannot be hooked */
	struct hook on_entry, on_exit;
	uint64_t skips_seen;
};

struct function_hooks {
	const struct fs_driver *driver;
	enum hook_method method;
	struct fs_functions_bpf *object;
	struct hooked_site sites[MAX_SITES];
	size_t attached; /* how many sites have had their turn */
	char *gaps[OP_COUNT];
};

static enum fs_op op_of(const struct site *site)
{
	return site->kind == SITE_LOOKUP ? OP_OPEN : (enum fs_op)site->kind;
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
	char name[64];

	snprintf(name, sizeof(name), copy < 0 ? "%s_%s" : "%s_%s_%d", role, shapes[site->kind].name,
		 copy);
	return bpf_object__find_program_by_name(hooks->object->obj, name);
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

static bool choose_programs(struct function_hooks *hooks)
{
	int copies[SITE_KIND_COUNT] = { 0 };
	bool any = false;

	for (size_t i = 0; i < MAX_SITES && hooks->driver->sites[i].function; i++) {
		const struct site *site = &hooks->driver->sites[i];
		struct hooked_site *hooked = &hooks->sites[i];
		const char *why = check_shape(hooks, site);

		if (why) {
			note_gap(hooks, site, why);
			continue;
		}
		if (hooks->method == HOOKS_FENTRY) {
			hooked->enter = program_named(hooks, "enter", site, copies[site->kind]);
			hooked->leave = program_named(hooks, "leave", site, copies[site->kind]++);
			target_set(hooked->enter, module_of(hooks, site), site->function);
			target_set(hooked->leave, module_of(hooks, site), site->function);
		} else {
			hooked->enter = program_named(hooks, "probe", site, -1);
			hooked->leave = hooks->object->progs.probe_return;
		}
		bpf_program__set_autoload(hooked->enter, true);
		bpf_program__set_autoload(hooked->leave, true);
		any = true;
	}
	return any;
}

struct function_hooks *function_hooks_load(const struct fs_driver *driver, enum hook_method method,
					   bool attribution, const char **reason)
{
	struct function_hooks *hooks = xcalloc(1, sizeof(*hooks));

	hooks->driver = driver;
	hooks->method = method;
	hooks->object = fs_functions_bpf__open();
	if (!hooks->object) {
		*reason = bpf_failure_text(-errno);
	} else if (!choose_programs(hooks)) {
		*reason = "the kernel has no BTF for its functions";
	} else {
		hooks->object->rodata->fs_type = driver->type;
		hooks->object->rodata->attribution = attribution;
		int error = core_load(hooks->object->obj);

		if (!error)
			return hooks;
		*reason = bpf_failure_text(error);
	}
	function_hooks_free(hooks);
	return NULL;
}

/* The exit comes first and goes last, so that no entry is left without one. */
static int attach(struct function_hooks *hooks, struct hooked_site *hooked, const char *function)
{
	bool fentry = hooks->method == HOOKS_FENTRY;
	int error = fentry ? hook_attach(&hooked->on_exit, hooked->leave)
			   : hook_attach_kretprobe(&hooked->on_exit, hooked->leave, function);

	if (!error)
		error = fentry ? hook_attach(&hooked->on_entry, hooked->enter)
			       : hook_attach_kprobe(&hooked->on_entry, hooked->enter, function);
	if (error)
		hook_detach(&hooked->on_exit);
	return error;
}

bool function_hooks_attach_next(struct function_hooks *hooks)
{
	if (hooks->attached == MAX_SITES || !hooks->driver->sites[hooks->attached].function)
		return false;
	const struct site *site = &hooks->driver->sites[hooks->attached];
	struct hooked_site *hooked = &hooks->sites[hooks->attached++];
	int error = hooked->enter ? attach(hooks, hooked, site->function) : 0;

	if (error)
		note_gap(hooks, site, bpf_failure_text(error));
	return true;
}

bool function_hooks_detach_next(struct function_hooks *hooks)
{
	if (!hooks->attached)
		return false;
	struct hooked_site *hooked = &hooks->sites[--hooks->attached];

	hook_detach(&hooked->on_entry);
	hook_detach(&hooked->on_exit);
	return true;
}

void function_hooks_free(struct function_hooks *hooks)
{
	if (!hooks)
		return;
	while (function_hooks_detach_next(hooks))
		;
	if (hooks->object)
		core_forget(hooks->object->obj);
	fs_functions_bpf__destroy(hooks->object);
	for (size_t op = 0; op < OP_COUNT; op++)
		free(hooks->gaps[op]);
	free(hooks);
}

const char *function_hooks_gap(const struct function_hooks *hooks, enum fs_op op)
{
	if (op != OP_COUNT)
		return hooks->gaps[op];
	for (size_t i = 0; i < hooks->attached; i++)
		if (hooks->sites[i].on_entry.link)
			return NULL;
	return hooks->gaps[op_of(&hooks->driver->sites[0])];
}

bool function_hooks_have_small_pool(const struct function_hooks *hooks)
{
	for (size_t i = 0; hooks->method == HOOKS_KPROBE && i < hooks->attached; i++)
		if (hooks->sites[i].on_exit.link && !hooks->sites[i].on_exit.tracefs_event)
			return true;
	return false;
}

uint64_t function_hooks_new_skips(struct function_hooks *hooks)
{
	uint64_t skips = 0;

	/* A skipped kprobe shows as an exit without an entry, and is counted there. */
	for (size_t i = 0; hooks->method == HOOKS_FENTRY && i < hooks->attached; i++)
		if (hooks->sites[i].on_entry.link)
			skips += program_new_skips(hooks->sites[i].enter,
						   &hooks->sites[i].skips_seen);
	return skips;
}
