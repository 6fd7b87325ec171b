// SPDX-License-Identifier: MIT
/* The kernel's own totals for each thread: at each tick, at an exec, and at its end. */
#include "bpf/usage_notes.h"

#define PF_EXITING 0x4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct signal_struct___counted {
	atomic_t live;
};

struct task_struct___grouped {
	struct signal_struct___counted *signal;
};

#pragma clang attribute pop

static __always_inline void task_read(struct task_message *message, struct task_struct *task)
{
	__u64 *counters = message->counters;

	task_note_fill(&message->task, address_of(task), MESSAGE_TASK);
	message->thread_born_ns = task->start_time;
	counters[TASK_CPU_NS] = task->se.sum_exec_runtime;
	if (bpf_core_field_exists(task->sched_info.run_delay))
		counters[TASK_RUNQ_NS] = task->sched_info.run_delay;
	if (bpf_core_field_exists(task->ioac.read_bytes)) {
		counters[TASK_DISK_READ] = task->ioac.read_bytes;
		counters[TASK_DISK_WRITTEN] = SLEEPING(task)->ioac.write_bytes;
	}
	BPF_CORE_READ_INTO(&message->name, task, comm);
	message->is_exiting = task->flags & PF_EXITING;
	message->process_has_ended =
		!PROBE((struct task_struct___grouped *)task, signal, live.counter);
}

SEC("tp_btf/sched_process_exit")
int iolens_task_end(__u64 *args)
{
	struct task_message message = {};
	void *ring = array_at(&usage_ring_slot, 0);

	task_read(&message, (struct task_struct *)args[0]);
	if (ring && bpf_ringbuf_output(ring, &message, sizeof(message), wake_when_filling(ring)))
		count_loss(COLLECTOR_PROCESSES, LOSS_RING_FULL);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int iolens_exec(__u64 *args)
{
	usage_send_command();
	return 0;
}

SEC("iter/task")
int iolens_tasks(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;
	struct task_message message = {};

	if (!task)
		return 0;
	task_read(&message, task);
	bpf_seq_write(iterator->meta->seq, &message, sizeof(message));
	return 0;
}
