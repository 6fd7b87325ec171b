/* SPDX-License-Identifier: MIT */
/* Tells the collector `processes` who a task is, what it runs, and what it has waited for. */
#ifndef IOLENS_BPF_USAGE_NOTES_H
#define IOLENS_BPF_USAGE_NOTES_H

#include "bpf/inspection.h"
#include "bpf/shared.h"
#include "bpf/usage_types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct___arguments {
	unsigned long arg_start, arg_end;
};

struct task_struct___arguments {
	struct mm_struct___arguments *mm;
};

#pragma clang attribute pop

struct usage_ring_shape {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 * 1024);
};

/* A place for a map that exists only while it is wanted. The maps are in usage_maps.bpf.c. */
#define MAP_SLOT(name, shape)                                                                      \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);                                          \
		__uint(max_entries, 1);                                                            \
		__type(key, __u32);                                                                \
		__array(values, struct shape);                                                     \
	} name SEC(".maps")

MAP_SLOT(usage_ring_slot, usage_ring_shape);

__noinline int task_note_fill(struct task_note *note, __u64 address, __u32 message)
{
	struct task_struct *task = (void *)address;

	if (!note)
		return 0;
	note->message = message;
	note->parent = PROBE(task, real_parent, tgid);
	note->pid = PROBE(task, tgid);
	note->tid = PROBE(task, pid);
	note->uid = PROBE(task, real_cred, uid.val);
	note->inspector_gid = inspector_gid(address);
	note->born_ns = PROBE(task, group_leader, start_time);
	who_probe(&note->who, task);
	return 0;
}

__noinline int usage_send_wait(__u64 task, __u32 fs, __u32 cause, __u64 ns)
{
	void *ring = array_at(&usage_ring_slot, 0);
	struct wait_message *wait = ring ? bpf_ringbuf_reserve(ring, sizeof(*wait), 0) : NULL;

	if (!wait) {
		count_loss(COLLECTOR_PROCESSES, LOSS_RING_FULL);
		return 0;
	}
	task_note_fill(&wait->task, task, MESSAGE_WAIT);
	wait->fs = fs;
	wait->cause = cause;
	wait->ns = ns;
	bpf_ringbuf_submit(wait, wake_when_filling(ring));
	return 0;
}

/*
 * Of the running task. The daemon must not read /proc/PID/cmdline: that waits for the process's
 * memory, which may be stuck behind the very filesystem that is being watched.
 */
__noinline int usage_send_command(void)
{
	struct task_struct___arguments *task = (void *)bpf_get_current_task();
	struct mm_struct___arguments *memory = PROBE(task, mm);
	__u64 start = PROBE(memory, arg_start), length = PROBE(memory, arg_end) - start;
	void *ring = array_at(&usage_ring_slot, 0);

	if (!ring || !start)
		return 0;
	struct command_message *command = bpf_ringbuf_reserve(ring, sizeof(*command), 0);

	if (!command)
		return 0;
	task_note_fill(&command->task, (__u64)task, MESSAGE_COMMAND);
	command->length = length;
	barrier_var(length);
	if (length > COMMAND_BYTES)
		length = COMMAND_BYTES;
	barrier_var(length);
	if (bpf_probe_read_user(command->arguments, length, (void *)start))
		command->length = 0;
	bpf_ringbuf_submit(command, wake_when_filling(ring));
	return 0;
}

#endif
