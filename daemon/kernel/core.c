// SPDX-License-Identifier: MIT
#include "daemon/kernel/core.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "daemon/kernel/btf.h"
#include "daemon/kernel/hook_set.h"
#include "daemon/kernel/privileges.h"
#include "daemon/kernel/syscall_numbers.h"
#include "daemon/kernel/targets.h"
#include "daemon/kernel/wait_calls.h"
#include "proto/log.h"
#include "proto/memory.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#ifdef __aarch64__
#define LEAST_KERNEL "Linux 5.18, or RHEL 9.2"
#else
#define LEAST_KERNEL "Linux 5.15, or RHEL 9.1"
#endif
/* For rows without a WHO. They are pooled, and few filesystems are busy in one tick. */
#define FALLBACK_ROWS_PER_FILESYSTEM 8
#define MIN_FALLBACK_ROWS 2048
/* Room for filesystems that came and went while the daemon was not looking. */
#define SPARE_FS_RECORDS 1024

struct core core;

static struct bpf_object **objects;
static size_t object_count;
static struct hook_set on_switch;
static struct {
	void *start;
	size_t size;
} mappings[4];
static size_t mapping_count;

/* Failing to load is how features are found out, so libbpf's own words are only for --verbose. */
static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	char *text;

	if (level != LIBBPF_WARN || vasprintf(&text, format, args) < 0)
		return 0;
	refusals_hear(text);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (*line)
			log_debug("%s", line);
	free(text);
	return 0;
}

static void remember(struct bpf_object *object)
{
	objects = xreallocarray(objects, object_count + 1, sizeof(struct bpf_object *));
	objects[object_count++] = object;
}

static void *map_array(const struct bpf_map *map)
{
	size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (start == MAP_FAILED)
		return NULL;
	mappings[mapping_count].start = start;
	mappings[mapping_count++].size = size;
	core.mapped_bytes += size;
	return start;
}

static void size_maps(const struct core_settings *settings)
{
	struct core_bpf *object = core.object;
	struct shared_state *shared = &object->data_shared->shared;
	uint32_t fallback_rows = settings->max_filesystems * FALLBACK_ROWS_PER_FILESYSTEM;
	uint32_t lane_sets = 1;

	while (lane_sets < core.cpu_count && lane_sets < MAX_LANE_SETS)
		lane_sets *= 2;
	/* Probing needs free slots, however the limits are set. */
	if (fallback_rows < settings->rows + MIN_FALLBACK_ROWS)
		fallback_rows = settings->rows + MIN_FALLBACK_ROWS;
	shared->lane_set_mask = lane_sets - 1;
	shared->first_common_row = lane_sets * LANES_PER_CPU;
	shared->common_rows = settings->rows + fallback_rows;
	shared->who_row_quota = settings->rows;
	core.row_count = shared->first_common_row + shared->common_rows;
	object->rodata->attribution = settings->sched_attribution;

	bpf_map__set_max_entries(object->maps.rows, core.row_count);
	bpf_map__set_max_entries(object->maps.rows_in_use, (core.row_count + 63) / 64);
	bpf_map__set_max_entries(object->maps.calls, CALL_SLOTS);
	bpf_map__set_max_entries(object->maps.cpus, core.cpu_count);
	bpf_map__set_max_entries(object->maps.fs_handles, settings->max_filesystems);
	bpf_map__set_max_entries(object->maps.fs_records,
				 settings->max_filesystems + SPARE_FS_RECORDS);
}

/* The coarse clock advances with the jiffies. */
static uint32_t jiffy_ns(void)
{
	struct timespec resolution = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return (uint32_t)resolution.tv_nsec;
}

/* Leaves out the programs that have been refused. */
static int open_and_load(const struct core_settings *settings)
{
	struct bpf_program *program;

	core_bpf__destroy(core.object);
	core.object = core_bpf__open();
	if (!core.object)
		return -errno;
	bpf_object__for_each_program (program, core.object->obj) {
		bpf_program__set_autoload(program, false);
		bpf_program__set_autoload(program, !refusal_of(program));
	}
	size_maps(settings);
	syscall_numbers_fill(&core.object->data_shared->shared.syscalls);
	wait_calls_fill(core.object->data_shared->shared.wait_calls);
	core.object->data_shared->shared.jiffy_ns = jiffy_ns();
	return refusal_or(core_bpf__load(core.object));
}

/* Without these two, no filesystem can be told from another. */
static bool is_essential(const char *program)
{
	return strcmp(program, bpf_program__name(core.object->progs.iolens_census)) == 0 ||
	       strcmp(program, bpf_program__name(core.object->progs.iolens_retire)) == 0;
}

static int load_core(const struct core_settings *settings)
{
	int cpus = libbpf_num_possible_cpus(), error;

	if (cpus < 0)
		return cpus;
	core.cpu_count = (uint32_t)cpus;
	while (refusal_program(error = open_and_load(settings)) &&
	       !is_essential(refusal_program(error)))
		log_warn("going on, although %s", refusal_text(error));
	if (error)
		return error;
	remember(core.object->obj);
	core.shared = &core.object->data_shared->shared;
	core.rows = map_array(core.object->maps.rows);
	core.rows_in_use = map_array(core.object->maps.rows_in_use);
	core.calls = map_array(core.object->maps.calls);
	core.cpus = map_array(core.object->maps.cpus);
	return mapping_count == ARRAY_SIZE(mappings) ? 0 : -errno;
}

int core_start(const struct core_settings *settings)
{
	libbpf_set_print(print_libbpf);
	targets_register();
	if (!may_trace()) {
		log_error("no privileges to trace the kernel: run iolensd as root (with sudo), or "
			  "give it CAP_BPF and CAP_PERFMON");
		return -EPERM;
	}
	if (!kernel_has_btf(KERNEL_BTF)) {
		log_error("this kernel has no BTF (" KERNEL_BTF
			  " is missing or empty): use a kernel built with CONFIG_DEBUG_INFO_BTF=y; "
			  "in a container, mount the host's /sys");
		return -ENOENT;
	}
	int error = load_core(settings);

	if (error)
		log_error("cannot load the BPF programs: %s%s", bpf_failure_text(error),
			  kernel_is_locked_down() ? "" : ". iolens needs " LEAST_KERNEL);
	return error;
}

void core_stop(void)
{
	hook_set_close(&on_switch);
	while (mapping_count) {
		mapping_count--;
		munmap(mappings[mapping_count].start, mappings[mapping_count].size);
	}
	core_bpf__destroy(core.object);
	refusals_release();
	free(objects);
	objects = NULL;
	object_count = 0;
	core = (struct core){ 0 };
}

bool core_owns_map(const char *name)
{
	return strcmp(name, ".data.shared") == 0 ||
	       (!strchr(name, '.') && bpf_object__find_map_by_name(core.object->obj, name));
}

int core_load(struct bpf_object *object)
{
	struct bpf_map *map;
	int error = 0;

	bpf_object__for_each_map (map, object) {
		const char *name = bpf_map__name(map);

		if (!error && core_owns_map(name))
			error = bpf_map__reuse_fd(
				map, bpf_object__find_map_fd_by_name(core.object->obj, name));
	}
	if (!error)
		error = refusal_or(bpf_object__load(object));
	targets_forget(object);
	if (!error) {
		remember(object);
		core.generation++;
	}
	return error;
}

void core_forget(struct bpf_object *object)
{
	targets_forget(object);
	for (size_t i = 0; i < object_count; i++)
		if (objects[i] == object) {
			objects[i] = objects[--object_count];
			core.generation++;
			return;
		}
}

struct bpf_object *core_object_at(size_t index)
{
	return index < object_count ? objects[index] : NULL;
}

int program_invoke(const struct bpf_program *program, uint64_t argument, int cpu)
{
	struct bpf_test_run_opts run = {
		.sz = sizeof(run),
		.ctx_in = &argument,
		.ctx_size_in = sizeof(argument),
		.flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU,
		.cpu = cpu < 0 ? 0 : (uint32_t)cpu,
	};
	int error = bpf_prog_test_run_opts(bpf_program__fd(program), &run);

	return error ? error : (int)run.retval;
}

int core_update_switch_hook(void)
{
	if (!core.shared->split_calls && !core.shared->run_queue && !core.shared->wait_states) {
		hook_set_close(&on_switch);
		return 0;
	}
	if (hook_set_is_attached(&on_switch))
		return 0;
	memset(core.cpus, 0, core.cpu_count * sizeof(*core.cpus));
	hook_set_add(&on_switch, core.object->progs.iolens_switch);
	hook_set_add(&on_switch, core.object->progs.iolens_contend, .optional = true);
	if (kernel_field_offset(NULL, "sched_entity", "sched_delayed") >= 0)
		hook_set_add(&on_switch, core.object->progs.iolens_migrate, .optional = true);
	return hook_set_attach(&on_switch);
}
