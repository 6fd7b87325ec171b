// SPDX-License-Identifier: MIT
#include "daemon/collectors/fs/calls.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/host/who.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hook_set.h"
#include "daemon/kernel/path.h"
#include "daemon/kernel/ring.h"
#include "daemon/kernel/wait_calls.h"
#include "daemon/host/mount_watch.h"
#include "proto/clock.h"
#include "proto/memory.h"

#define REPORTS_PER_READ 32
/* On a host with very many tasks, looking takes at most one part in this many of the time. */
#define LOOKING_SHARE 50

/* How one task is stuck. */
struct episode {
	uint32_t tid;
	uint64_t number;
	uint64_t since_ns;
};

/* Every task that is stuck, however many: the gauges count these. */
struct sighting {
	struct buffer calls;    /* of struct stuck_call */
	struct buffer episodes; /* of struct episode, by tid */
};

/* A collector that lists single calls. It has no ring while it is off. */
struct lister {
	struct ring *ring;
	bool attributed;
};

static struct recording *recording;
static struct lister of_calls, of_waits;
static struct hook_set iterator;
static struct sighting stuck;
static uint64_t next_look_ns;
static char blindness[128];

const char *errno_label(unsigned int number)
{
	static const char *const restarts[] = { "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND" };
	static char text[16];
	const char *name = strerrorname_np((int)number);

	if (number - 512 < ARRAY_SIZE(restarts))
		return restarts[number - 512];
	snprintf(text, sizeof(text), "E%u", number);
	return name ? name : text;
}

enum cause cause_as_known(enum cause cause)
{
	return cause == CAUSE_CPU && !core.shared->split_calls ? CAUSE_OTHER : cause;
}

/* The kernel's path starts at the filesystem's root; a mount may show only a part of that. */
static char *path_through(const char *point, const char *root, const char *path)
{
	size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);

	if (strncmp(path, root, hidden) != 0 || (path[hidden] && path[hidden] != '/'))
		return NULL;
	const char *rest = strcmp(path + hidden, "/") == 0 ? "" : path + hidden;

	return xasprintf("%s%s", strcmp(point, "/") == 0 && *rest ? "" : point, rest);
}

void call_locate(struct call_identity *call, const struct filesystem *fs,
		 const struct kernel_path *walked)
{
	if (!walked->complete && !walked->length)
		return;
	char *inner = kernel_path_label(walked);
	char *path = NULL;

	if (fs && walked->complete) {
		path = path_through(fs->mount, fs->mount_root, inner);
		for (size_t i = 0; !path && i < fs->point_count; i++)
			if (!fs->points[i].gone_ns)
				path = path_through(fs->points[i].path, fs->points[i].root, inner);
	}
	call->path_cut = !path;
	call->path = path ? path : xasprintf("…%s", inner);
	free(inner);
}

static bool is_attributed(enum call_kind kind)
{
	bool by_waits = kind == KIND_WAIT ? of_waits.ring != NULL : !of_calls.ring;

	return by_waits ? of_waits.attributed : of_calls.attributed;
}

static struct lock_holder name_holder(const struct holder *holder, bool attributed)
{
	struct who_labels who;

	if (!holder->pid)
		return (struct lock_holder){ 0 };
	who_label(&who, attributed ? &holder->who : &(struct who){ 0 });
	return (struct lock_holder){ holder->pid, holder->uid, xstrdup(who.cgroup),
				     xstrdup(who.app), holder->inspector_gid };
}

struct call_identity call_identify(const struct call_report *report, enum fs_io io, bool attributed)
{
	const struct filesystem *fs = report->fs ? mount_watch_resolve(report->fs) : NULL;
	struct who_labels who;

	who_label(&who, attributed ? &report->who : &(struct who){ 0 });
	struct call_identity call = {
		.fsid = fs ? fs->fsid : 0,
		.op = report->op,
		.io = io,
		.inode = report->inode,
		.pid = report->pid,
		.tid = report->tid,
		.uid = report->uid,
		.inspector_gid = report->inspector_gid,
		.cgroup = xstrdup(who.cgroup),
		.app = xstrdup(who.app),
		.syscall = report->wait_call == WAIT_CALL_UNKNOWN
				   ? NULL
				   : wait_call_name(report->wait_call),
		.holder = name_holder(&report->holder, attributed),
	};

	call_locate(&call, fs, &report->path);
	return call;
}

static struct call_identity identify(const struct call_report *report, enum fs_io io,
				     enum call_kind kind)
{
	struct call_identity call = call_identify(report, io, is_attributed(kind));

	call.kind = kind;
	return call;
}

void call_forget(struct call_identity *call)
{
	free((char *)call->path);
	free((char *)call->cgroup);
	free((char *)call->app);
	free((char *)call->holder.cgroup);
	free((char *)call->holder.app);
}

static void take_slow(const struct slow_report *report, enum call_kind kind)
{
	struct call_record slow = {
		.call = identify(&report->call, report->io, kind),
		.end_ns = report->end_ns,
		.bytes = report->result > 0 ? (uint64_t)report->result : 0,
		.error = report->result < 0 ? errno_label((unsigned int)-report->result) : NULL,
	};

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		slow.cause_ns[cause_as_known(cause)] += report->cause_ns[cause];
		slow.duration_ns += report->cause_ns[cause];
	}
	recording_add_slow_call(recording, &slow);
	call_forget(&slow.call);
}

static void take_slow_call(const void *message, size_t size)
{
	take_slow(message, KIND_TIMED);
}

static void take_slow_wait(const void *message, size_t size)
{
	take_slow(message, KIND_WAIT);
}

static void clear(struct sighting *list)
{
	BUFFER_FOR_EACH (struct stuck_call, call, &list->calls)
		call_forget(&call->call);
	buffer_release(&list->calls);
	buffer_release(&list->episodes);
}

static int by_tid(const void *left, const void *right)
{
	const struct episode *a = left, *b = right;

	return (a->tid > b->tid) - (a->tid < b->tid);
}

static void add_stuck(struct sighting *list, const struct stuck_report *report)
{
	struct episode episode = { report->call.tid, report->episode, report->since_ns };
	size_t known = BUFFER_COUNT(&stuck.episodes, struct episode);
	const struct episode *before =
		known ? bsearch(&episode, stuck.episodes.data, known, sizeof(episode), by_tid)
		      : NULL;

	/* An untimed task's start is worked out anew each time, so keep the first figure. */
	if (before && before->number == episode.number)
		episode.since_ns = before->since_ns;
	*BUFFER_PUSH(&list->episodes, struct episode) = episode;
	*BUFFER_PUSH(&list->calls, struct stuck_call) = (struct stuck_call){
		.call = identify(&report->call, report->io,
				 report->untimed ? KIND_WAIT : KIND_TIMED),
		.since_ns = episode.since_ns,
		.waiting = report->waiting,
	};
}

/* Returns 0 or a negative errno. */
static int read_reports(int fd, struct sighting *found)
{
	struct stuck_report reports[REPORTS_PER_READ];

	/* The iterator writes whole reports, and the buffer holds a whole number of them. */
	for (ssize_t bytes; (bytes = read(fd, reports, sizeof(reports))) != 0;) {
		if (bytes < 0 && errno != EAGAIN && errno != EINTR)
			return -errno;
		for (ssize_t i = 0; i < bytes / (ssize_t)sizeof(*reports); i++)
			add_stuck(found, &reports[i]);
	}
	if (found->episodes.length)
		qsort(found->episodes.data, BUFFER_COUNT(&found->episodes, struct episode),
		      sizeof(struct episode), by_tid);
	return 0;
}

/* A list that broke off is dropped: the calls that it lacks would seem to have ended. */
static void look_for_stuck(void)
{
	struct sighting found = { 0 };
	int fd = bpf_iter_create(bpf_link__fd(iterator.hooks->link));
	int error = fd < 0 ? fd : read_reports(fd, &found);

	if (fd >= 0)
		close(fd);
	clear(error ? &found : &stuck);
	*blindness = '\0';
	if (!error) {
		stuck = found;
		return;
	}
	snprintf(blindness, sizeof(blindness), "the kernel's list of tasks could not be read: %s",
		 strerror(-error));
	losses_add(&recording->losses, "stuck", "not_looked", 1);
}

static void record_stuck(void)
{
	if (!core_refusal(iolens_stuck) && monotonic_ns() >= next_look_ns) {
		uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		look_for_stuck();
		next_look_ns = monotonic_ns() +
			       (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * LOOKING_SHARE;
	}
	/* Not the tick's time: if the daemon has stalled since, a call may be younger than that. */
	if (fs_calls_blindness())
		stuck_list_miss_update(&recording->stuck_calls, monotonic_ns());
	else
		recording_set_stuck(recording, BUFFER_ITEMS(&stuck.calls, struct stuck_call),
				    BUFFER_COUNT(&stuck.calls, struct stuck_call), false,
				    monotonic_ns());
}

void fs_calls_set_thresholds(void)
{
	for (enum fs_op op = 0; op < OP_COUNT; op++)
		core.shared->eventful_ns[op] =
			core.shared->usage_wanted ? 0 : core.shared->slow_ns[op];
}

const char *fs_calls_blindness(void)
{
	return *blindness ? blindness : core_refusal(iolens_stuck);
}

static int start(struct lister *lister, struct ring *ring, struct recording *into, bool attribution)
{
	if (!ring)
		return -errno;
	recording = into;
	*lister = (struct lister){ ring, attribution };
	if (hook_set_is_attached(&iterator) || core_refusal(iolens_stuck))
		return 0;
	hook_set_add(&iterator, core.object->progs.iolens_stuck);
	return hook_set_attach(&iterator);
}

static void stop(struct lister *lister)
{
	ring_close(lister->ring);
	*lister = (struct lister){ 0 };
	next_look_ns = 0;
	if (of_calls.ring || of_waits.ring)
		return;
	hook_set_close(&iterator);
	clear(&stuck);
	*blindness = '\0';
	if (recording)
		recording_set_stuck(recording, NULL, 0, false, monotonic_ns());
}

int fs_calls_start(uv_loop_t *loop, struct recording *into, bool attribution)
{
	/* Or a slot's next call would hand over the sleeps of one that was cut off by the stop. */
	for (size_t slot = 0; slot < CALL_SLOTS; slot++)
		core.calls[slot].owes_waits = false;
	return start(&of_calls, ring_open(loop, core.object->maps.slow_ring, take_slow_call), into,
		     attribution);
}

void fs_calls_stop(void)
{
	stop(&of_calls);
}

void fs_calls_sample(void)
{
	ring_drain(of_calls.ring);
	record_stuck();
}

int waits_calls_start(uv_loop_t *loop, struct recording *into, bool attribution)
{
	return start(&of_waits, ring_open(loop, core.object->maps.wait_ring, take_slow_wait), into,
		     attribution);
}

void waits_calls_stop(void)
{
	stop(&of_waits);
}

void waits_calls_sample(void)
{
	ring_drain(of_waits.ring);
	if (!of_calls.ring)
		record_stuck();
}
