/* SPDX-License-Identifier: MIT */
/* The core BPF object, and the loading of the objects that share its maps. */
#ifndef IOLENS_CORE_H
#define IOLENS_CORE_H

#include <bpf/libbpf.h>
#include <uv.h>

#include "bpf/layout.h"
#include "core.skel.h"
#include "daemon/kernel/refusals.h"

/* Valid between core_start() and core_stop(). */
struct core {
	struct core_bpf *object;
	struct shared_state *shared;
	struct kernel_row *rows;
	uint32_t row_count;
	uint64_t *rows_in_use;
	struct call *calls;
	struct cpu_state *cpus;
	uint32_t cpu_count; /* possible ones */
	uint64_t mapped_bytes;
	uint32_t generation; /* changes when an object is loaded or forgotten */
};

extern struct core core;

struct core_settings {
	uint32_t rows; /* with a cgroup and an app */
	uint32_t max_filesystems;
	bool sched_attribution; /* its program is the core's */
};

/* On failure it has logged the cause and the remedy. */
int core_start(const struct core_settings *settings);
void core_stop(void);

/*
 * Loads an opened object, giving it the core's maps in place of its own of the same name. Returns 0
 * or a negative errno. The skeleton's pointers to globals go stale. Call core_forget() before
 * destroying it, loaded or not.
 */
int core_load(struct bpf_object *object);
void core_forget(struct bpf_object *object);
bool core_owns_map(const char *name);
/* The index-th loaded object, the core first; NULL past the end. */
struct bpf_object *core_object_at(size_t index);

/* Calls a raw_tp program, on `cpu` unless that is -1. Returns its result or a negative errno. */
int program_invoke(const struct bpf_program *program, uint64_t argument, int cpu);
/* Attaches sched_switch while `split_calls`, `run_queue` or `wait_states` is set. */
int core_update_switch_hook(void);
/* Why one of the core's programs was left out, or NULL. */
#define core_refusal(program) refusal_text(refusal_of(core.object->progs.program))

#endif
