// SPDX-License-Identifier: MIT
#include "daemon/kernel/hook_set.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/kernel/core.h"
#include "daemon/kernel/refusals.h"
#include "daemon/kernel/targets.h"
#include "proto/memory.h"

void hook_set_give_up(struct hook_set *set, const char *reason)
{
	hook_set_close(set);
	snprintf(set->failure, sizeof(set->failure), "%s", reason);
}

static void fail(struct hook_set *set, const char *step, int error)
{
	const char *first = set->count ? bpf_program__section_name(set->hooks->program) : "";
	bool on_functions = strncmp(first, "fentry", 6) == 0 || strncmp(first, "fexit", 5) == 0;
	char failure[sizeof(set->failure)];

	snprintf(failure, sizeof(failure), "its %s could not be %s: %s",
		 on_functions ? "function hooks" : "programs", step, bpf_failure_text(error));
	hook_set_give_up(set, failure);
	set->error = error;
}

void hook_set_adopt(struct hook_set *set, void *skeleton, struct bpf_object_skeleton *parts)
{
	struct bpf_program *program;

	*set = (struct hook_set){ .skeleton = skeleton, .parts = parts, .needs_loading = true };
	if (!skeleton) {
		fail(set, "opened", -errno);
		return;
	}
	bpf_object__for_each_program (program, *parts->obj)
		bpf_program__set_autoload(program, false);
}

void hook_set_include(struct hook_set *set, struct bpf_program *program)
{
	assert(set->needs_loading && program);
	bpf_program__set_autoload(program, true);
}

void hook_set_append(struct hook_set *set, struct hook hook)
{
	assert(hook.program && (set->count || !hook.with_previous));
	if (set->needs_loading)
		hook_set_include(set, hook.program);
	if (hook.module)
		target_set(hook.program, hook.module, hook.target);
	set->error = 0;
	set->hooks = xreallocarray(set->hooks, set->count + 1, sizeof(*set->hooks));
	set->hooks[set->count++] = hook;
}

static bool can_do_without(const struct hook_set *set, const char *program)
{
	bool is_hooked = false, optional = false;

	for (const struct hook *hook = set->hooks; hook < set->hooks + set->count; hook++) {
		optional = hook->with_previous ? optional : hook->optional;
		if (strcmp(bpf_program__name(hook->program), program) != 0)
			continue;
		if (!optional)
			return false;
		is_hooked = true;
	}
	return is_hooked || set->included_are_optional;
}

static void copy_settings(struct bpf_object *fresh, const struct bpf_object *old)
{
	struct bpf_program *program;
	struct bpf_map *map, *copy = NULL;

	bpf_object__for_each_program (program, old)
		bpf_program__set_autoload(
			bpf_object__find_program_by_name(fresh, bpf_program__name(program)),
			bpf_program__autoload(program));
	bpf_object__for_each_map (map, old) {
		size_t size;
		const void *globals = bpf_map__initial_value(map, &size);

		copy = bpf_object__next_map(fresh, copy);
		bpf_map__set_max_entries(copy, bpf_map__max_entries(map));
		if (globals)
			bpf_map__set_initial_value(copy, globals, size);
	}
}

/* libbpf loads an object only once. */
static bool reopen_without(struct hook_set *set, const char *program)
{
	struct bpf_object *old = *set->parts->obj;
	bool opened = bpf_object__open_skeleton(set->parts, NULL) == 0;
	struct bpf_object *fresh = *set->parts->obj;

	if (opened) {
		copy_settings(fresh, old);
		bpf_program__set_autoload(bpf_object__find_program_by_name(fresh, program), false);
	}
	for (struct hook *hook = set->hooks; opened && hook < set->hooks + set->count; hook++) {
		hook->program =
			bpf_object__find_program_by_name(fresh, bpf_program__name(hook->program));
		if (hook->module)
			target_set(hook->program, hook->module, hook->target);
	}
	if (fresh != old)
		bpf_object__close(old);
	return opened;
}

static void load(struct hook_set *set)
{
	int error = core_load(*set->parts->obj);
	const char *refused = refusal_program(error);

	if (refused && can_do_without(set, refused) && reopen_without(set, refused))
		return;
	set->needs_loading = false;
	if (error)
		fail(set, "loaded", error);
}

static void attach_next(struct hook_set *set)
{
	struct hook *first = &set->hooks[set->tried];
	int error = 0;

	do {
		if (!error)
			error = hook_attach(&set->hooks[set->tried]);
	} while (++set->tried < set->count && set->hooks[set->tried].with_previous);
	if (error && !first->optional) {
		fail(set, "attached", error);
		return;
	}
	for (struct hook *hook = &set->hooks[set->tried]; error && hook > first;) {
		hook_detach(--hook);
		hook->error = error;
	}
}

bool hook_set_step(struct hook_set *set)
{
	if (set->needs_loading)
		load(set);
	else if (set->tried < set->count)
		attach_next(set);
	return set->needs_loading || set->tried < set->count;
}

int hook_set_attach(struct hook_set *set)
{
	while (hook_set_step(set))
		continue;
	return set->error;
}

bool hook_set_is_attached(const struct hook_set *set)
{
	return set->count && set->tried == set->count;
}

uint64_t hook_set_new_skips(struct hook_set *set)
{
	uint64_t skips = 0;

	for (size_t i = 0; i < set->tried; i++)
		if (set->hooks[i].link && !set->hooks[i].skips_uncounted)
			skips += hook_new_skips(&set->hooks[i]);
	return skips;
}

bool hook_set_step_back(struct hook_set *set)
{
	if (!set->tried)
		return false;
	do
		hook_detach(&set->hooks[--set->tried]);
	while (set->hooks[set->tried].with_previous);
	return true;
}

void hook_set_close(struct hook_set *set)
{
	while (hook_set_step_back(set))
		continue;
	if (set->skeleton) {
		core_forget(*set->parts->obj);
		bpf_object__destroy_skeleton(set->parts);
		free(set->skeleton);
	}
	free(set->hooks);
	*set = (struct hook_set){ 0 };
}
