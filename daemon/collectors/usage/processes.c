// SPDX-License-Identifier: MIT
/* The processes collector: calls, waits and the kernel's own totals, by process and thread. */
#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/collectors/usage/stream.h"
#include "daemon/kernel/btf.h"
#include "daemon/kernel/privileges.h"
#include "proto/clock.h"
#include "proto/memory.h"

#include "processes.skel.h"

#define TASKS_PER_READ 64
/* A task that has ended is kept for so many ticks, since its last messages may be on their way. */
#define TICKS_KEPT 2

/* A thread, or with `is_process` what its threads share. */
struct task {
	struct hash_node node;
	uint32_t id;
	bool is_process;
	uint64_t born_ns;
	uint64_t seen_at_tick;
	uint64_t counted[TASK_COUNTER_COUNT];
	char *command;
	uint32_t uid, inspector_gid; /* when it last had its memory */
};

static struct hook_set hooks;
static struct hash_table tasks;
static uint64_t started_ns, tick;

static struct task *find_task(uint32_t id, uint64_t born_ns, bool is_process, bool *is_new)
{
	uint32_t hash = (uint32_t)hash_mix(hash_mix(id, born_ns), is_process);
	struct task *task = (struct task *)hash_chain(&tasks, hash);

	while (task &&
	       (task->id != id || task->born_ns != born_ns || task->is_process != is_process))
		task = (struct task *)task->node.next;
	*is_new = !task;
	if (!task) {
		task = xcalloc(1, sizeof(*task));
		*task = (struct task){
			.node.hash = hash, .id = id, .is_process = is_process, .born_ns = born_ns
		};
		hash_insert(&tasks, &task->node);
	}
	task->seen_at_tick = tick;
	return task;
}

static void forget_tasks(uint64_t seen_before_tick)
{
	struct buffer gone = { 0 };

	for (uint32_t slot = 0; slot < tasks.size; slot++)
		for (struct hash_node *node = tasks.slots[slot]; node; node = node->next)
			if (((struct task *)node)->seen_at_tick < seen_before_tick)
				*BUFFER_PUSH(&gone, struct task *) = (struct task *)node;
	BUFFER_FOR_EACH (struct task *, task, &gone) {
		hash_remove(&tasks, &(*task)->node);
		free((*task)->command);
		free(*task);
	}
	buffer_release(&gone);
}

static struct task *process_of(const struct task_note *note)
{
	bool is_new;
	struct task *process = find_task(note->pid, note->born_ns, true, &is_new);

	if (is_new) {
		process->uid = note->uid;
		process->inspector_gid = note->inspector_gid;
	}
	return process;
}

static void take_command(const struct command_message *message)
{
	struct task *process = process_of(&message->task);
	size_t length = MIN(message->length, COMMAND_BYTES);
	char text[COMMAND_BYTES + 1];

	if (!length)
		return;
	/* One that has rewritten its arguments pads them with zeros or spaces. */
	bool is_cut = message->length > length && message->arguments[length - 1] &&
		      message->arguments[length - 1] != ' ';

	for (size_t i = 0; i < length; i++)
		text[i] = (char)(message->arguments[i] ?: ' ');
	while (length && text[length - 1] == ' ')
		length--;
	text[length] = '\0';

	char *label = label_from_name(text);

	free(process->command);
	process->command = xasprintf("%s%s", label, is_cut ? "…" : "");
	process->uid = message->task.uid;
	process->inspector_gid = message->task.inspector_gid;
	free(label);
}

/* `entry` has its figures, and what only its kind of message knows. */
static void note_usage(struct recording *recording, const struct task_note *note,
		       struct usage_entry more)
{
	const struct task *process = process_of(note);
	struct who_labels labels;
	struct usage_entry entry = usage_entry_of_task(USAGE_OF_PROCESSES, note, &labels);
	/* Who may see these figures must be allowed to see the command line too. */
	bool is_its_own =
		process->uid == note->uid && process->inspector_gid == note->inspector_gid;

	entry.fsid = more.fsid;
	entry.number = note->pid;
	entry.lifetime = note->born_ns;
	entry.part = note->tid;
	entry.parent = note->parent;
	entry.name = is_its_own || note->inspector_gid == NO_INSPECTOR ? process->command : NULL;
	entry.named_ns = monotonic_ns();
	entry.thread = more.thread;
	entry.gone = more.gone;
	entry.figures = more.figures;
	usage_note(&recording->usage[USAGE_OF_PROCESSES], USAGE_OF_PROCESSES, &entry);
}

static void take_wait(struct recording *recording, const struct wait_message *wait)
{
	struct usage_entry entry = { .fsid = usage_fsid_of(wait->fs) };

	entry.figures.of[USAGE_BLOCKED] = wait->ns;
	entry.figures.blocked_ns[wait->cause < CAUSE_COUNT ? wait->cause : CAUSE_OTHER] = wait->ns;
	note_usage(recording, &wait->task, entry);
}

static void take_totals(struct recording *recording, const struct task_message *message)
{
	static const enum usage_figure figures[TASK_COUNTER_COUNT] = {
		[TASK_CPU_NS] = USAGE_CPU_TIME,
		[TASK_RUNQ_NS] = USAGE_RUNQ_TIME,
		[TASK_DISK_READ] = USAGE_DISK_READ_BYTES,
		[TASK_DISK_WRITTEN] = USAGE_DISK_WRITE_BYTES,
	};
	struct task_note note = message->task;
	const struct task *process = process_of(&note);
	bool is_new, has_grown = false;
	struct task *thread = find_task(note.tid, message->thread_born_ns, false, &is_new);
	struct usage_entry entry = { .gone = message->process_has_ended };
	char name[sizeof(message->name) + 1] = { 0 }, label[LABEL_SIZE(sizeof(name))];

	if (is_new && thread->born_ns < started_ns)
		memcpy(thread->counted, message->counters, sizeof(thread->counted));
	for (enum task_counter i = 0; i < TASK_COUNTER_COUNT; i++)
		if (message->counters[i] > thread->counted[i]) {
			entry.figures.of[figures[i]] = message->counters[i] - thread->counted[i];
			thread->counted[i] = message->counters[i];
			has_grown = true;
		}
	if (!has_grown)
		return;
	/* Whether it could be inspected is a flag of its memory, which it has let go. */
	if (message->is_exiting && note.uid == process->uid)
		note.inspector_gid = process->inspector_gid;
	memcpy(name, message->name, sizeof(message->name));
	label_escape(label, name);
	entry.thread = label;
	note_usage(recording, &note, entry);
}

void processes_take(struct recording *recording, const struct task_note *message)
{
	const struct calls_message *calls = (const void *)message;

	if (message->message == MESSAGE_CALLS)
		note_usage(recording, message,
			   (struct usage_entry){ .fsid = usage_fsid_of(calls->fs),
						 .figures = usage_figures_of_calls(&calls->sums) });
	else if (message->message == MESSAGE_WAIT)
		take_wait(recording, (const void *)message);
	else if (message->message == MESSAGE_COMMAND)
		take_command((const void *)message);
	else
		take_totals(recording, (const void *)message);
}

/* Returns 0 or a negative errno. */
static int read_tasks(struct recording *recording)
{
	struct task_message messages[TASKS_PER_READ];
	int fd = bpf_iter_create(bpf_link__fd(hooks.hooks->link)), error = MIN(fd, 0);

	for (ssize_t bytes; !error && (bytes = read(fd, messages, sizeof(messages))) != 0;) {
		if (bytes < 0 && errno != EAGAIN && errno != EINTR)
			error = -errno;
		for (ssize_t i = 0; i < bytes / (ssize_t)sizeof(*messages); i++)
			take_totals(recording, &messages[i]);
	}
	if (fd >= 0)
		close(fd);
	return error;
}

static const char *start(const struct collector_context *context)
{
	if (!sees_all_processes())
		return "the daemon sees only the tasks of its own container: run it in the host's "
		       "PID namespace";
	if (kernel_field_offset(NULL, "task_io_accounting", "read_bytes") < 0 ||
	    kernel_field_offset(NULL, "sched_info", "run_delay") < 0)
		return "this kernel was built without CONFIG_TASK_IO_ACCOUNTING or "
		       "CONFIG_SCHED_INFO";

	const char *failure = usage_stream_join(context, USAGE_OF_PROCESSES);
	struct processes_bpf *object = failure ? NULL : hook_set_open(&hooks, processes);

	if (!object)
		return failure ?: hooks.failure;
	hook_set_add(&hooks, object->progs.iolens_tasks, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_task_end);
	hook_set_add(&hooks, object->progs.iolens_exec, .skips_uncounted = true);
	if (hook_set_attach(&hooks))
		return hooks.failure;
	started_ns = monotonic_ns();

	int error = read_tasks(context->recording);

	return error ? bpf_failure_text(error) : NULL;
}

static void stop(void)
{
	hook_set_close(&hooks);
	usage_stream_leave(USAGE_OF_PROCESSES);
	forget_tasks(UINT64_MAX);
	hash_release(&tasks);
	tasks = (struct hash_table){ 0 };
}

static bool sample(struct recording *recording, uint64_t now_ns)
{
	tick++;
	report_skips(recording, &hooks, COLLECTOR_PROCESSES);
	usage_stream_drain();
	if (read_tasks(recording))
		losses_add(&recording->losses, collector_names[COLLECTOR_PROCESSES], "not_looked",
			   1);
	else if (tick > TICKS_KEPT)
		forget_tasks(tick - TICKS_KEPT);
	return false;
}

static const char *method(void)
{
	return "tracepoint";
}

const struct collector processes_collector = {
	.start = start,
	.stop = stop,
	.sample = sample,
	.method = method,
};
