// SPDX-License-Identifier: MIT
#include "daemon/collectors/fs/methods.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/collectors/fs/functions.h"
#include "daemon/collectors/fs/syscalls.h"
#include "daemon/collectors/fs/vfs.h"
#include "daemon/host/mount_hooks.h"
#include "daemon/kernel/btf.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hooks.h"
#include "daemon/kernel/preemption.h"
#include "daemon/kernel/sleep_causes.h"
#include "proto/clock.h"
#include "proto/log.h"

#define LINGER_NS (5 * NS_PER_SECOND)

enum phase {
	IDLE,
	LOADING,
	ATTACHING,
	LIVE,
	DETACHING,
	FAILED,
};

static struct driver_state {
	enum phase phase;
	enum hook_method method; /* being tried, or in use */
	struct function_hooks *hooks;
	bool mounted;
	uint64_t last_mounted_ns;
	uint64_t live_ns;
	ino_t module; /* see module_instance() */
	char remark[2 * FAILURE_TEXT_BYTES];
} states[FS_DRIVER_COUNT];

static const struct filesystems *filesystems;
static const bool *enabled; /* by type */
static enum hook_method forced;
static bool attribution;
/* With no function hooks at all, every type is recorded from the start, mounted or not. */
static bool syscalls_only;
/*
 * Types built into the kernel. Their markers keep no module loaded, so they stay attached: waiting
 * for a mount would miss its first calls.
 */
static bool built_in[FS_DRIVER_COUNT];
static uint64_t started_ns;
static char refusal[512];

static bool serves(size_t index, const struct filesystem *fs)
{
	const struct fs_driver *driver = &fs_drivers[index];

	return fs->type == driver->type &&
	       (!driver->only_fstype || strcmp(driver->only_fstype, fs->fstype) == 0);
}

enum hook_method fs_type_method(enum fs_type type)
{
	return core.shared->methods[type];
}

bool fs_type_is_mounted(enum fs_type type)
{
	return states[type].mounted;
}

enum hook_method fs_likely_method(void)
{
	enum hook_method method = hook_method_after(HOOKS_AUTO);

	while (method != HOOKS_SYSCALL && function_hooks_refusal(method))
		method = hook_method_after(method);
	return method;
}

/* 0 while some driver that it needs is not live. */
static uint64_t recorded_since(const struct filesystem *fs)
{
	uint64_t since = fs->seen_ns > started_ns ? fs->seen_ns : started_ns;

	if (!fs->kernel_id || !fs_type_method(fs->type))
		return 0;
	/* It was known, and was not being timed, until now. */
	if (coverage_is_published(&fs->coverage, COLLECTOR_FS))
		since = monotonic_ns();
	for (size_t i = 0; i < FS_DRIVER_COUNT; i++) {
		if (!serves(i, fs))
			continue;
		if (states[i].phase != LIVE && states[i].phase != FAILED && !syscalls_only)
			return 0;
		if (!syscalls_only && states[i].live_ns > since)
			since = states[i].live_ns;
	}
	return fs->unmounted_ns && fs->unmounted_ns < since ? 0 : since;
}

static void mark_monitored(void)
{
	FOR_EACH_FILESYSTEM (fs, filesystems) {
		if (fs->unmounted_ns && coverage_is_published(&fs->coverage, COLLECTOR_FS))
			continue;
		if (!fs->monitored_ns)
			fs->monitored_ns = recorded_since(fs);
		if (fs->monitored_ns && fs_type_method(fs->type))
			fs->method = fs_type_method(fs->type);
	}
}

static void go_live(size_t index)
{
	struct driver_state *state = &states[index];

	state->phase = LIVE;
	state->live_ns = monotonic_ns();
	if (index < FS_TYPE_COUNT)
		core.shared->methods[index] = state->method;
	mark_monitored();
	log_debug("%s is timed by %s", fs_drivers[index].module, hook_method_names[state->method]);
}

static void fall_back(size_t index, const char *why)
{
	struct driver_state *state = &states[index];
	size_t used = strlen(state->remark);

	snprintf(state->remark + used, sizeof(state->remark) - used, "%s%s failed: %s",
		 used ? "; " : "", hook_method_names[state->method], why);
	function_hooks_free(state->hooks);
	state->hooks = NULL;
	/* A driver that adds to another, as nfsv4 does to nfs, must use that one's method. */
	if (forced || state->method == HOOKS_SYSCALL || index >= FS_TYPE_COUNT) {
		state->phase = FAILED;
		log_warn("cannot time %s: %s", fs_drivers[index].module, state->remark);
		mark_monitored();
		return;
	}
	state->method = hook_method_after(state->method);
	state->phase = LOADING;
}

static void load(size_t index)
{
	struct driver_state *state = &states[index];
	const char *why = NULL;

	if (state->method == HOOKS_SYSCALL) {
		int error = syscall_hooks_start(attribution);

		if (error) {
			fall_back(index, bpf_failure_text(error));
			return;
		}
		if (index < FS_TYPE_COUNT)
			markers_attach(index);
		go_live(index);
		return;
	}
	why = function_hooks_refusal(state->method);
	if (!why && vfs_hooks_work(attribution))
		return;
	if (!why)
		state->hooks = function_hooks_load(&fs_drivers[index], state->method, attribution,
						   vfs_hooks(), &why);
	if (state->hooks)
		state->phase = ATTACHING;
	else
		fall_back(index, why);
}

static void release(size_t index)
{
	bool syscalls_needed = syscalls_only;

	function_hooks_free(states[index].hooks);
	states[index].hooks = NULL;
	states[index].phase = IDLE;
	if (index < FS_TYPE_COUNT)
		markers_detach(index);
	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++)
		syscalls_needed |= fs_type_method(type) == HOOKS_SYSCALL;
	if (!syscalls_needed)
		syscall_hooks_stop();
}

/* Differs each time that the module is loaded. */
static ino_t module_instance(size_t index)
{
	struct stat status = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/sys/module/%s", fs_drivers[index].module);
	return stat(path, &status) ? 0 : status.st_ino;
}

static void begin_detaching(size_t index)
{
	if (index < FS_TYPE_COUNT && !syscalls_only)
		core.shared->methods[index] = HOOKS_AUTO;
	states[index].phase = DETACHING;
}

static bool begin(size_t index)
{
	struct driver_state *state = &states[index];
	const struct driver_state *first = &states[fs_drivers[index].type];

	if (state != first && first->phase != LIVE)
		return false;
	state->method = state == first ? fs_likely_method() : first->method;
	state->remark[0] = '\0';
	state->module = module_instance(index);
	state->phase = LOADING;
	/* Its module may be new, and with it the functions in which its calls sleep. */
	sleep_causes_refresh();
	return true;
}

static bool is_wanted(size_t index)
{
	const struct fs_driver *driver = &fs_drivers[index];

	return enabled[driver->type] &&
	       (states[index].mounted || built_in[index] ||
		(states[index].phase == LIVE &&
		 monotonic_ns() - states[index].last_mounted_ns < LINGER_NS));
}

static bool step(size_t index)
{
	struct driver_state *state = &states[index];

	if (state->phase == IDLE)
		return is_wanted(index) && begin(index);
	if (state->phase == LOADING) {
		load(index);
	} else if (state->phase == ATTACHING) {
		if (function_hooks_attach_next(state->hooks))
			return true;
		const char *why = function_hooks_gap(state->hooks, OP_COUNT);

		if (why)
			fall_back(index, why);
		else
			go_live(index);
	} else if (state->phase == DETACHING) {
		if (!state->hooks || !function_hooks_detach_next(state->hooks))
			release(index);
	} else if (!is_wanted(index)) {
		begin_detaching(index);
	} else {
		return false;
	}
	return true;
}

bool fs_methods_work(void)
{
	if (sleep_causes_work())
		return true;
	for (size_t index = 0; index < FS_DRIVER_COUNT; index++)
		if (step(index))
			return true;
	return false;
}

static bool is_built_in(enum fs_type type)
{
	const struct marker *marker = &fs_drivers[type].markers[OP_UNLINK];

	return marker->tracepoint && kernel_has_tracepoint(NULL, marker->tracepoint);
}

void fs_methods_refresh(void)
{
	uint64_t now_ns = monotonic_ns();

	for (enum fs_type type = 0; syscalls_only && type < FS_TYPE_COUNT; type++)
		core.shared->methods[type] = enabled[type] ? HOOKS_SYSCALL : HOOKS_AUTO;
	for (size_t index = 0; index < FS_DRIVER_COUNT; index++) {
		struct driver_state *state = &states[index];

		/* Kprobes do not hold their module, and stay dead when it has come back. */
		if (state->hooks && state->method == HOOKS_KPROBE &&
		    state->module != module_instance(index))
			begin_detaching(index);
		if (state->mounted)
			state->last_mounted_ns = now_ns;
		state->mounted = false;
		FOR_EACH_FILESYSTEM (fs, filesystems)
			state->mounted |= !fs->unmounted_ns && serves(index, fs);
	}
	mark_monitored();
}

const char *fs_methods_start(const struct collector_context *context)
{
	filesystems = &context->recording->filesystems;
	enabled = context->settings.fs_type_enabled;
	forced = context->settings.hooks;
	attribution = context->settings.collectors[COLLECTOR_FS].attribution;
	if (forced && forced != fs_likely_method()) {
		snprintf(refusal, sizeof(refusal), "%s; leave hooks at auto to use what does work",
			 function_hooks_refusal(forced));
		return refusal;
	}
	syscalls_only = fs_likely_method() == HOOKS_SYSCALL;
	int error = syscalls_only ? syscall_hooks_start(attribution) : 0;

	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++)
		built_in[type] = syscalls_only && is_built_in(type);
	started_ns = monotonic_ns();
	sleep_causes_refresh();
	return error ? bpf_failure_text(error) : NULL;
}

void fs_methods_stop(void)
{
	memset(core.shared->methods, HOOKS_AUTO, sizeof(core.shared->methods));
	for (size_t index = 0; index < FS_DRIVER_COUNT; index++)
		function_hooks_free(states[index].hooks);
	memset(states, 0, sizeof(states));
	vfs_hooks_stop();
	syscall_hooks_stop();
	sleep_causes_stop();
}

uint64_t fs_methods_new_skips(void)
{
	uint64_t skips = syscall_hooks_new_skips() + vfs_hooks_new_skips();

	for (size_t index = 0; index < FS_DRIVER_COUNT; index++)
		if (states[index].hooks)
			skips += function_hooks_new_skips(states[index].hooks);
	return skips;
}

struct coverage fs_type_remark(enum fs_type type)
{
	const struct driver_state *state = &states[type];

	if (!enabled[type])
		return (struct coverage){
			NOT_MEASURED,
			.reason = "its type is off: turn it on under [filesystems] in the config "
				  "file",
			"its type was turned off under [filesystems] in the config file",
		};
	if (state->phase == FAILED)
		return (struct coverage){ NOT_MEASURED, .reason = state->remark };
	if (!state->mounted)
		return (struct coverage){ NOT_MEASURED, .reason = "none is mounted" };
	if (!fs_type_method(type))
		return coverage_while_attaching;
	if (state->hooks && function_hooks_have_small_pool(state->hooks))
		return (struct coverage){
			MEASURED, .reason =
					  "tracefs cannot be written, so the kretprobe pool is "
					  "small and many calls at once are lost: give the daemon "
					  "CAP_DAC_OVERRIDE"
		};
	if (syscalls_only)
		return (struct coverage){ MEASURED,
					  .reason = function_hooks_refusal(HOOKS_FENTRY) };
	if (!state->remark[0] && !forced && hook_method_after(HOOKS_AUTO) == HOOKS_KPROBE)
		return (struct coverage){ MEASURED, .reason =
							    "this kernel is preemptible, and would "
							    "skip the cheaper fentry hooks" };
	return (struct coverage){ MEASURED, .reason = state->remark[0] ? state->remark : NULL };
}

/* The old ext2 driver has the magic number of ext4, but not its functions. */
static bool is_old_ext2(const struct filesystem *fs)
{
	char path[64];

	if (strcmp(fs->fstype, "ext2") != 0 || fs->unmounted_ns)
		return false;
	snprintf(path, sizeof(path), "/sys/fs/ext4/%s", fs->kernel_name);
	return access(path, F_OK) != 0;
}

static const char *function_gap(enum fs_type type, const struct filesystem *fs, enum fs_op op)
{
	if (fs && is_old_ext2(fs))
		return "it is mounted by the old ext2 driver: mount it with -t ext4";
	for (size_t index = 0; index < FS_DRIVER_COUNT; index++) {
		const struct driver_state *state = &states[index];

		if (op == OP_COUNT || (fs ? !serves(index, fs) : fs_drivers[index].type != type))
			continue;
		if (state->phase == FAILED && (op == OP_OPEN || op == OP_CLOSE))
			return state->remark;
		if (state->hooks && function_hooks_gap(state->hooks, op))
			return function_hooks_gap(state->hooks, op);
	}
	return NULL;
}

/* System calls are timed from the mount on, but a module's markers come a moment later. */
static bool awaits_marker(const struct filesystem *fs, enum fs_op op)
{
	return syscalls_only && fs && !fs->unmounted_ns && op < OP_COUNT &&
	       fs_drivers[fs->type].markers[op].tracepoint && states[fs->type].phase != LIVE;
}

struct coverage fs_op_coverage(enum fs_type type, const struct filesystem *fs, enum fs_op op)
{
	enum hook_method method = fs_type_method(type);

	if (fs && !fs->kernel_id)
		return (struct coverage){ NOT_MEASURED,
					  .reason =
						  "there are more filesystems than max_filesystems "
						  "allows: raise it in the config file" };
	if (!method && (!fs || !fs->unmounted_ns || !enabled[type]))
		return fs_type_remark(type);
	if (!method || (fs && !fs->monitored_ns) || awaits_marker(fs, op))
		return coverage_while_attaching;
	if (method == HOOKS_SYSCALL)
		return syscall_coverage(type, op);

	const char *why = function_gap(type, fs, op);

	return why ? (struct coverage){ NOT_MEASURED, .reason = why } : vfs_coverage(op);
}
