// SPDX-License-Identifier: MIT
#include "daemon/collectors/async/interfaces.h"

#include "daemon/kernel/btf.h"
#include "daemon/kernel/preemption.h"
#include "proto/memory.h"

#define RING_UNSEEN                                                                                \
	"io_uring is not seen, since before Linux 6.0 its tracepoints do not name the request"

static struct hook_set hooks;
/* How libaio is seen. HOOKS_SYSCALL stands for no function hooks. */
static enum hook_method method;
static bool sees_rings, sees_direct_io, sees_aio_fsync;
static bool kernel_has_rings, kernel_has_aio;
/* The hooks whose skipped runs leave a request looking unfinished. NULL when absent. */
static const struct bpf_program *ring_end, *fsync_end;

static void look_at_kernel(void)
{
	kernel_has_rings = kernel_has_tracepoint(NULL, "io_uring_complete");
	kernel_has_aio = kernel_field_offset(NULL, "aio_kiocb", "ki_refcnt") >= 0;
	sees_rings = kernel_has_rings && kernel_field_offset(NULL, "io_cmd_data", "file") >= 0;
}

static void add_ring_hooks(struct async_bpf *object)
{
	static const char *const delays[] = { "io_uring_link", "io_uring_defer" };

	ring_end = object->progs.iolens_ring_out;
	hook_set_add(&hooks, object->progs.iolens_ring_out, .target = "io_uring_complete",
		     .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_overflow, .target = "io_uring_cqe_overflow",
		     .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_to_worker, .target = "io_uring_queue_async_work",
		     .skips_uncounted = true);
	for (size_t i = 0; i < ARRAY_SIZE(delays); i++)
		hook_set_add(&hooks, object->progs.iolens_held_back, .target = delays[i],
			     .skips_uncounted = true);
	hook_set_add(&hooks, kernel_has_tracepoint(NULL, "io_uring_submit_req")
				     ? object->progs.iolens_ring_in
				     : object->progs.iolens_ring_sqe);
}

/* Returns the one that it chose. aio is never a module, so its name leads to the kernel itself. */
static struct bpf_program *add_function_hook(const char *function, struct bpf_program *trampoline,
					     struct bpf_program *probe, bool is_a_start)
{
	bool by_fentry = method == HOOKS_FENTRY;

	hook_set_add(&hooks, by_fentry ? trampoline : probe, .target = function,
		     .module = by_fentry ? "aio" : NULL, .skips_uncounted = !is_a_start);
	return by_fentry ? trampoline : probe;
}

/* The ends come first, so that no request begins whose end would go unseen. */
static void add_aio_hooks(struct async_bpf *object)
{
	typeof(object->progs) *p = &object->progs;

	add_function_hook("aio_complete_rw", p->enter_aio_done, p->probe_aio_done, false);
	add_function_hook("io_submit_one", p->leave_aio_submit, p->return_aio_submit, false);
	add_function_hook("aio_prep_rw", p->enter_aio_rw, p->probe_aio_rw, true);
	sees_aio_fsync = kernel_function_takes(NULL, "aio_fsync", 1, "iocb");
	if (!sees_aio_fsync)
		return;
	fsync_end =
		add_function_hook("aio_fsync_work", p->leave_aio_work, p->return_aio_work, false);
	add_function_hook("aio_fsync_work", p->enter_aio_work, p->probe_aio_work, false);
	add_function_hook("aio_fsync", p->enter_aio_sync, p->probe_aio_sync, true);
}

static bool attach(const struct collector_settings *settings, enum hook_method wanted)
{
	struct async_bpf *object = hook_set_open(&hooks, async);

	method = wanted;
	ring_end = fsync_end = NULL;
	sees_aio_fsync = false;
	sees_direct_io = method == HOOKS_SYSCALL && kernel_has_aio &&
			 kernel_has_tracepoint(NULL, "iomap_dio_complete");
	if (!object)
		return false;
	object->rodata->attribution = settings->collectors[COLLECTOR_ASYNC].attribution;
	if (method != HOOKS_SYSCALL)
		add_aio_hooks(object);
	if (sees_rings)
		add_ring_hooks(object);
	if (sees_direct_io) {
		hook_set_add(&hooks, object->progs.iolens_dio_out, .skips_uncounted = true);
		hook_set_add(&hooks, object->progs.iolens_dio_in);
	}
	if (!hooks.count) {
		hook_set_give_up(&hooks,
				 "it needs function hooks, or the tracepoints of Linux 6.0");
		return false;
	}
	hook_set_include(&hooks, object->progs.iolens_requests);
	return hook_set_attach(&hooks) == 0;
}

/* They are static, so a compiler may have left them out, or changed their arguments. */
static bool has_aio_functions(void)
{
	return kernel_function_takes(NULL, "aio_prep_rw", 1, "iocb") &&
	       kernel_function_arity(NULL, "io_submit_one") == 3;
}

const char *interfaces_attach(const struct collector_settings *settings)
{
	look_at_kernel();
	for (enum hook_method each = hook_method_after(HOOKS_AUTO); each != HOOKS_SYSCALL;
	     each = hook_method_after(each))
		if ((settings->hooks == HOOKS_AUTO || settings->hooks == each) &&
		    has_aio_functions() && attach(settings, each))
			return NULL;
	return attach(settings, HOOKS_SYSCALL) ? NULL : hooks.failure;
}

void interfaces_detach(void)
{
	hook_set_close(&hooks);
}

const struct async_bpf *interfaces_object(void)
{
	return hooks.skeleton;
}

bool interfaces_report_skips(struct recording *recording)
{
	bool end_was_skipped = false;

	report_skips(recording, &hooks, COLLECTOR_ASYNC);
	for (struct hook *hook = hooks.hooks; hook < hooks.hooks + hooks.count; hook++)
		if (hook->program == ring_end || hook->program == fsync_end)
			end_was_skipped |= hook_new_skips(hook) != 0;
	return end_was_skipped;
}

/* What is not seen of libaio, or NULL. */
static const char *aio_gap(const struct filesystem *fs, bool of_fsync)
{
	if (!kernel_has_aio)
		return NULL;
	if (method != HOOKS_SYSCALL)
		return of_fsync && !sees_aio_fsync
			       ? "this kernel has no function to hook for an fsync through libaio"
			       : NULL;
	if (!sees_direct_io || of_fsync || (fs && fs->type != FS_EXT4 && fs->type != FS_XFS))
		return "without function hooks, requests through libaio are not seen";
	return "without function hooks, libaio is seen only in direct reads and writes on ext4 and "
	       "XFS";
}

struct coverage interfaces_coverage(const struct filesystem *fs, bool of_fsync)
{
	const char *gap = aio_gap(fs, of_fsync);

	if (kernel_has_rings && !sees_rings)
		return (struct coverage){
			gap ? NOT_MEASURED : PARTLY_MEASURED,
			.reason = gap ? RING_UNSEEN "; nor is this through libaio" : RING_UNSEEN,
		};
	return (struct coverage){ gap ? PARTLY_MEASURED : MEASURED, .reason = gap };
}

const char *interfaces_method(void)
{
	return method == HOOKS_SYSCALL ? "tracepoint" : hook_method_names[method];
}
