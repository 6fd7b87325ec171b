// SPDX-License-Identifier: MIT
#include "daemon/collectors/usage/stream.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "daemon/collectors/fs/calls.h"
#include "daemon/host/mount_watch.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/ring.h"

#include "usage_maps.skel.h"

#define CELLS_BYTES (USAGE_CELLS * sizeof(struct usage_cell))
/* A program holds a cell for microseconds, unless it was preempted. */
#define LOCK_TRIES 20000

_Static_assert(WANTS_FILES == 1 << USAGE_OF_FILES && WANTS_PROCESSES == 1 << USAGE_OF_PROCESSES,
	       "a bit for each table");

static const struct collector_context *context;
static struct hook_set maps;
static struct usage_cell *cells;
static struct ring *ring;

struct usage_entry usage_entry_of_task(enum usage_of of, const struct task_note *task,
				       struct who_labels *labels)
{
	bool attributed = context->settings.collectors[usage_collector(of)].attribution;

	who_label(labels, attributed ? &task->who : &(struct who){ 0 });
	return (struct usage_entry){ .kind = USAGE_NAMED,
				     .uid = task->uid,
				     .inspector_gid = task->inspector_gid,
				     .cgroup = labels->cgroup,
				     .app = labels->app };
}

struct usage_figures usage_figures_of_calls(const struct call_sums *sums)
{
	struct usage_figures figures = { .of = { [USAGE_CALLS] = sums->calls,
						 [USAGE_READ_BYTES] = sums->read_bytes,
						 [USAGE_WRITE_BYTES] = sums->write_bytes,
						 [USAGE_FSYNCS] = sums->fsyncs,
						 [USAGE_LONGEST] = sums->longest_ns } };

	for (enum cause cause = CAUSE_CPU + 1; cause < CAUSE_COUNT; cause++) {
		figures.blocked_ns[cause] = sums->cause_ns[cause];
		figures.of[USAGE_BLOCKED] += sums->cause_ns[cause];
	}
	figures.of[USAGE_TIME] = sums->cause_ns[CAUSE_CPU] + figures.of[USAGE_BLOCKED];
	return figures;
}

uint32_t usage_fsid_of(uint32_t handle)
{
	const struct filesystem *fs = handle ? mount_watch_resolve(handle) : NULL;

	return fs ? fs->fsid : 0;
}

static void take_message(const void *message, size_t size)
{
	const struct task_note *note = message;
	const struct calls_message *calls = message;
	uint32_t wanted = core.shared->usage_wanted &
			  (note->message == MESSAGE_CALLS ? calls->wanted : WANTS_PROCESSES);

	if (wanted & WANTS_FILES)
		files_take_calls(context->recording, calls);
	if (wanted & WANTS_PROCESSES)
		processes_take(context->recording, note);
}

static bool lock(struct usage_cell *cell)
{
	for (int tries = 0; tries < LOCK_TRIES; tries++) {
		__u64 seen = __atomic_load_n(&cell->lock, __ATOMIC_RELAXED);

		if (seen == ROW_FREE)
			return false;
		if (seen != ROW_BUSY &&
		    __atomic_compare_exchange_n(&cell->lock, &seen, ROW_BUSY, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return true;
	}
	return false;
}

void usage_stream_drain(void)
{
	ring_drain(ring);
	for (size_t i = 0; cells && i < USAGE_CELLS; i++) {
		if (!lock(&cells[i]))
			continue;

		struct calls_message calls = cells[i].calls;

		__atomic_store_n(&cells[i].lock, ROW_FREE, __ATOMIC_RELEASE);
		take_message(&calls, sizeof(calls));
	}
	/* For the cells that were sent while these were gone through. */
	ring_drain(ring);
}

void usage_stream_take_row(struct recording *recording, struct series_key key,
			   const struct kernel_row *row)
{
	struct call_sums sums;

	memcpy(&sums, row->values, sizeof(sums));
	for (enum usage_of of = 0; of < USAGE_OF_COUNT; of++) {
		bool attributed = recording->status.collectors[usage_collector(of)].attribution;
		struct usage_entry entry = { .kind = USAGE_OTHER,
					     .fsid = key.fsid,
					     .cgroup = attributed ? key.cgroup : "",
					     .app = attributed ? key.app : "",
					     .figures = usage_figures_of_calls(&sums) };

		if (!(core.shared->usage_wanted & 1U << of))
			continue;
		usage_note(&recording->usage[of], of, &entry);
		/* They may all have been one file's. */
		entry.kind = USAGE_ERROR;
		entry.cgroup = entry.app = "";
		usage_note(&recording->usage[of], of, &entry);
	}
}

/* Without a map, it empties the slot. Either way it waits for the programs that are running. */
static int fill_slot(const struct bpf_map *slot, const struct bpf_map *map)
{
	int index = 0, fd = map ? bpf_map__fd(map) : -1;

	return map ? bpf_map_update_elem(bpf_map__fd(slot), &index, &fd, BPF_ANY)
		   : bpf_map_delete_elem(bpf_map__fd(slot), &index);
}

static const char *open_stream(void)
{
	struct usage_maps_bpf *object = hook_set_open(&maps, usage_maps);

	if (!object || hook_set_attach(&maps))
		return maps.failure;

	void *mapped = mmap(NULL, CELLS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(object->maps.usage_cells), 0);

	if (mapped == MAP_FAILED)
		return bpf_failure_text(-errno);
	cells = mapped;
	core.mapped_bytes += CELLS_BYTES;
	ring = ring_open(context->loop, object->maps.usage_ring, take_message);
	if (!ring || fill_slot(core.object->maps.usage_ring_slot, object->maps.usage_ring) ||
	    fill_slot(core.object->maps.usage_cell_slot, object->maps.usage_cells))
		return bpf_failure_text(-errno);
	return NULL;
}

static void close_stream(void)
{
	fill_slot(core.object->maps.usage_cell_slot, NULL);
	fill_slot(core.object->maps.usage_ring_slot, NULL);
	ring_close(ring);
	ring = NULL;
	if (cells) {
		munmap(cells, CELLS_BYTES);
		core.mapped_bytes -= CELLS_BYTES;
	}
	cells = NULL;
	hook_set_close(&maps);
}

static void want(uint32_t wanted)
{
	core.shared->usage_wanted = wanted;
	fs_calls_set_thresholds();
}

const char *usage_stream_join(const struct collector_context *given, enum usage_of of)
{
	context = given;

	const char *failure = core.shared->usage_wanted ? NULL : open_stream();

	if (failure)
		return failure;
	for (size_t i = 0; i < USAGE_CELLS; i++)
		cells[i].described = 0;
	want(core.shared->usage_wanted | 1U << of);
	return NULL;
}

void usage_stream_leave(enum usage_of of)
{
	usage_stream_drain();
	want(core.shared->usage_wanted & ~(1U << of));
	if (!core.shared->usage_wanted)
		close_stream();
}
