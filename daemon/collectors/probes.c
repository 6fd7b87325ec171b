// SPDX-License-Identifier: MIT
#include "daemon/collectors/probes.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/collectors/self.h"
#include "daemon/kernel/core.h"

void probes_give_up(struct probes *probes, const char *reason)
{
	probes_close(probes);
	snprintf(probes->failure, sizeof(probes->failure), "%s", reason);
}

bool probes_may_hook_functions(struct probes *probes, const struct config *config)
{
	if (config->hooks == HOOKS_SYSCALL)
		probes_give_up(probes,
			       "it needs function hooks, which `hooks = syscall` rules out");
	return config->hooks != HOOKS_SYSCALL;
}

static void fail(struct probes *probes, const char *step, int error)
{
	const char *first = probes->count ? bpf_program__section_name(probes->list->program) : "";
	bool on_functions = strncmp(first, "fentry", 6) == 0 || strncmp(first, "fexit", 5) == 0;
	char failure[sizeof(probes->failure)];

	snprintf(failure, sizeof(failure), "its %s could not be %s: %s",
		 on_functions ? "function hooks" : "programs", step, bpf_failure_text(error));
	probes_give_up(probes, failure);
}

void probes_adopt(struct probes *probes, void *skeleton, struct bpf_object_skeleton *parts)
{
	struct bpf_program *program;

	*probes = (struct probes){ .skeleton = skeleton, .parts = parts };
	if (!skeleton) {
		fail(probes, "opened", -errno);
		return;
	}
	bpf_object__for_each_program (program, *parts->obj)
		bpf_program__set_autoload(program, false);
}

void probes_add(struct probes *probes, struct bpf_program *program)
{
	assert(probes->count < PROBES_MAX);
	bpf_program__set_autoload(program, true);
	probes->list[probes->count++].program = program;
}

void probes_add_entry(struct probes *probes, struct bpf_program *program)
{
	probes_add(probes, program);
	probes->list[probes->count - 1].is_entry = true;
}

bool probes_step(struct probes *probes)
{
	if (probes->attached == probes->count)
		return false;
	struct probe *next = &probes->list[probes->attached];
	bool is_loaded = bpf_program__fd(next->program) >= 0;
	int error = is_loaded ? hook_attach(&next->hook, next->program)
			      : core_load(*probes->parts->obj);

	if (error)
		fail(probes, is_loaded ? "attached" : "loaded", error);
	else
		probes->attached += is_loaded;
	return probes->attached < probes->count;
}

bool probes_attach(struct probes *probes)
{
	while (probes_step(probes))
		continue;
	return probes_are_attached(probes);
}

bool probes_are_attached(const struct probes *probes)
{
	return probes->count && probes->attached == probes->count;
}

struct coverage coverage_of_probes(const struct probes *probes)
{
	if (probes_are_attached(probes))
		return (struct coverage){ MEASURED, NULL };
	return (struct coverage){ NOT_MEASURED, *probes->failure ? probes->failure
								 : "its hooks are being attached" };
}

void probes_report_skips(struct probes *probes, enum collector_id collector)
{
	uint64_t skips = 0;

	for (struct probe *probe = probes->list; probe < probes->list + probes->attached; probe++)
		if (!probe->is_entry)
			skips += program_new_skips(probe->program, &probe->skips);
	if (skips)
		loss_add(collector_names[collector], "skipped", skips);
}

void probes_close(struct probes *probes)
{
	while (probes->attached)
		hook_detach(&probes->list[--probes->attached].hook);
	if (probes->skeleton) {
		core_forget(*probes->parts->obj);
		bpf_object__destroy_skeleton(probes->parts);
		free(probes->skeleton);
	}
	*probes = (struct probes){ 0 };
}
