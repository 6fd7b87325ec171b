// SPDX-License-Identifier: MIT
#include "daemon/host/mount_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/host/disk_stack.h"
#include "daemon/host/disks.h"
#include "daemon/host/reconcile.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/ring.h"
#include "proto/clock.h"
#include "proto/log.h"
#include "proto/memory.h"

/* In a storm of mounts, readings take one part in this many of the daemon's time. */
#define READING_SHARE 10
/* Those that requests ask for have the same share, and may use up this much time ahead of it. */
#define REQUESTS_CREDIT_NS (2 * NS_PER_SECOND)
#define TICKS_BETWEEN_DISK_TRACES 10

static struct {
	bool started;
	const struct host *host;
	struct filesystems *filesystems;
	void (*changed)(void);
	char *mountinfo_path;
	int mountinfo;
	uint32_t host_namespace;
	uv_poll_t poll;
	uv_timer_t timer;
	struct ring *ring;
	bool stale;
	bool any_detached;
	uint32_t changes_seen;
	uint64_t readings, next_reading_ns;
	uint64_t requests_paid_ns; /* when the readings that requests asked for are within their
				      share */
	uint32_t ticks;
} watch;

static bool is_stale(void)
{
	return watch.stale || core.shared->fs_changes != watch.changes_seen;
}

static int read_mounts(void)
{
	uint64_t started_ns = monotonic_ns();
	struct mount_list mounts;
	size_t count;

	watch.readings++;
	superblocks_retire_dead();
	superblocks_census();
	watch.stale = false;
	watch.changes_seen = __atomic_load_n(&core.shared->fs_changes, __ATOMIC_ACQUIRE);
	uint64_t listed_ns = monotonic_ns();
	int error = mount_list_read(&mounts, watch.mountinfo_path);

	/* One that is alive after the list was read, and was born before, is the list's. */
	superblocks_retire_dead();
	struct superblock *superblocks = superblocks_read(&count);
	uint64_t now_ns = monotonic_ns();

	if (!watch.host_namespace)
		watch.host_namespace = core.shared->init_mount_namespace;
	disks_catch_up(&watch.host->recording->disks, now_ns);
	reconcile_superblocks(watch.host, superblocks, count, watch.host_namespace, now_ns);
	free(superblocks);
	if (!error)
		reconcile_host_mounts(watch.host, &mounts, listed_ns, now_ns);
	mount_list_free(&mounts);
	/* While things are changing, a filesystem without a name may be about to get one here. */
	if (!error && !is_stale())
		reconcile_containers(watch.host);
	watch.stale = error != 0;
	watch.any_detached = false;
	FOR_EACH_FILESYSTEM (fs, watch.filesystems)
		watch.any_detached |= filesystem_is_detached(fs);
	now_ns = monotonic_ns();
	watch.next_reading_ns = now_ns + (now_ns - started_ns) * (READING_SHARE - 1);
	watch.changed();
	return error;
}

static void catch_up(void)
{
	struct pollfd change = { .fd = watch.mountinfo, .events = POLLPRI };

	if (poll(&change, 1, 0) > 0)
		watch.stale = true;
	if (watch.any_detached)
		superblocks_retire_dead();
	for (int readings = 0; readings < 2 && is_stale(); readings++)
		read_mounts();
	if (disks_catch_up(&watch.host->recording->disks, monotonic_ns()))
		watch.changed();
}

void mount_watch_catch_up(void)
{
	uint64_t now_ns = monotonic_ns();

	if (watch.requests_paid_ns > now_ns + REQUESTS_CREDIT_NS)
		return;
	uint64_t readings = watch.readings;
	uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	catch_up();
	if (watch.readings != readings)
		watch.requests_paid_ns =
			MAX(watch.requests_paid_ns, now_ns) +
			(clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * READING_SHARE;
}

static void on_timer(uv_timer_t *timer)
{
	if (is_stale())
		read_mounts();
}

static void read_soon(void)
{
	if (uv_is_active((uv_handle_t *)&watch.timer))
		return;
	uint64_t now_ns = monotonic_ns();
	uint64_t wait_ns = watch.next_reading_ns > now_ns ? watch.next_reading_ns - now_ns : 0;

	uv_timer_start(&watch.timer, on_timer, wait_ns / NS_PER_MS, 0);
}

static void on_ring_message(const void *message, size_t size)
{
	read_soon();
}

static void on_mountinfo(uv_poll_t *handle, int status, int events)
{
	watch.stale = true;
	read_soon();
}

/* A service's sandbox has mounts of its own, so there the host's are those of process 1. */
static const char *host_process(const struct host *host)
{
	return *host->root || (getppid() == 1 && getenv("INVOCATION_ID")) ? "1" : "self";
}

int mount_watch_start(uv_loop_t *loop, const struct host *host, void (*changed)(void))
{
	struct stat status;

	watch.host = host;
	watch.filesystems = &host->recording->filesystems;
	watch.changed = changed;
	watch.mountinfo_path = xasprintf("%s/proc/%s/mountinfo", host->root, host_process(host));
	char *namespace = xasprintf("%s/proc/%s/ns/mnt", host->root, host_process(host));

	watch.host_namespace = stat(namespace, &status) == 0 ? (uint32_t)status.st_ino : 0;
	free(namespace);
	watch.mountinfo = open(watch.mountinfo_path, O_RDONLY | O_CLOEXEC);
	int error = watch.mountinfo < 0 ? -errno : uv_poll_init(loop, &watch.poll, watch.mountinfo);

	if (!error) {
		watch.started = true;
		uv_timer_init(loop, &watch.timer);
		uv_poll_start(&watch.poll, UV_PRIORITIZED, on_mountinfo);
		watch.ring = ring_open(loop, core.object->maps.mount_ring, on_ring_message);
		error = watch.ring ? read_mounts() : -errno;
	}
	if (error)
		log_error("cannot follow %s: %s; %s", watch.mountinfo_path, strerror(-error),
			  *host->root ? "--host-root must hold the host's /proc"
				      : "iolensd needs /proc");
	/* What was mounted already is no event. */
	mount_log_clear(&host->recording->mount_log);
	return error;
}

void mount_watch_stop(void)
{
	if (watch.started) {
		uv_close((uv_handle_t *)&watch.poll, NULL);
		uv_close((uv_handle_t *)&watch.timer, NULL);
		close(watch.mountinfo);
		ring_close(watch.ring);
	}
	watch.started = false;
	free(watch.mountinfo_path);
	watch.mountinfo_path = NULL;
}

void mount_watch_tick(void)
{
	catch_up();
	/* A volume can grow onto another disk without any mount changing. */
	if (++watch.ticks % TICKS_BETWEEN_DISK_TRACES == 0 && watch.filesystems->count) {
		struct filesystem *fs =
			watch.filesystems->all[watch.ticks / TICKS_BETWEEN_DISK_TRACES %
					       watch.filesystems->count];

		if (fs->kernel_id && !fs->unmounted_ns)
			disks_trace(watch.host, fs);
	}
}

struct filesystem *mount_watch_resolve(uint32_t kernel_id)
{
	struct filesystem *fs = filesystem_by_kernel_id(watch.filesystems, kernel_id);

	if (fs || !is_stale())
		return fs;
	read_mounts();
	return filesystem_by_kernel_id(watch.filesystems, kernel_id);
}
