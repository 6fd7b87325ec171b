// SPDX-License-Identifier: MIT
#include "daemon/host/mount_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/kernel/core.h"
#include "daemon/kernel/ring.h"
#include "daemon/host/reconcile.h"
#include "proto/clock.h"
#include "proto/log.h"
#include "proto/memory.h"

#define HISTORY_NS (NS_PER_SECOND * 25 * 3600)
/* A past filesystem's running totals cannot be trimmed, so their number must fit the budget. */
#define BUDGET_PER_PAST_FILESYSTEM (16 * 1024ULL)
/* In a storm of mounts, readings take one part in this many of the daemon's time. */
#define READING_SHARE 10
#define TICKS_BETWEEN_DISK_TRACES 10

static struct {
	bool started;
	struct store *store;
	void (*changed)(void);
	char *proc;
	char *mountinfo_path;
	int mountinfo;
	uint32_t host_namespace;
	uv_poll_t poll;
	uv_timer_t timer;
	struct ring *ring;
	bool stale;
	bool any_detached;
	uint32_t changes_seen;
	uint64_t next_reading_ns;
	uint32_t ticks;
} watch;

/* Rows and queries of this tick may still name them, so this is done only between ticks. */
static void forget_past_filesystems(uint64_t now_ns)
{
	size_t affordable = store_budget(watch.store) / BUDGET_PER_PAST_FILESYSTEM;
	size_t past = 0;

	for (size_t i = 0; i < filesystem_count(); i++)
		past += filesystem_at(i)->unmounted_ns != 0;
	for (size_t i = 0; past && i < filesystem_count();) {
		struct filesystem *fs = filesystem_at(i);
		bool has_history = fs->kernel_id && fs->unmounted_ns + HISTORY_NS > now_ns;

		if (!fs->unmounted_ns || (has_history && past <= affordable)) {
			i++;
			continue;
		}
		store_forget_filesystem(watch.store, fs->fsid);
		filesystem_remove(fs);
		past--;
	}
}

static bool is_stale(void)
{
	return watch.stale || core.shared->fs_changes != watch.changes_seen;
}

static int read_mounts(void)
{
	uint64_t started_ns = monotonic_ns();
	struct mount_list mounts;
	size_t count;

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
	reconcile_superblocks(superblocks, count, watch.host_namespace, now_ns);
	free(superblocks);
	if (!error)
		reconcile_host_mounts(&mounts, listed_ns, now_ns);
	mount_list_free(&mounts);
	/* While things are changing, a filesystem without a name may be about to get one here. */
	if (!error && !is_stale())
		reconcile_containers(watch.proc);
	watch.stale = error != 0;
	watch.any_detached = false;
	for (size_t i = 0; i < filesystem_count(); i++)
		watch.any_detached |= filesystem_is_detached(filesystem_at(i));
	now_ns = monotonic_ns();
	watch.next_reading_ns = now_ns + (now_ns - started_ns) * (READING_SHARE - 1);
	watch.changed();
	return error;
}

void mount_watch_catch_up(void)
{
	struct pollfd change = { .fd = watch.mountinfo, .events = POLLPRI };

	if (poll(&change, 1, 0) > 0)
		watch.stale = true;
	if (watch.any_detached)
		superblocks_retire_dead();
	for (int readings = 0; readings < 2 && is_stale(); readings++)
		read_mounts();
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
static const char *host_process(const struct config *config)
{
	return *config->host_root || (getppid() == 1 && getenv("INVOCATION_ID")) ? "1" : "self";
}

int mount_watch_start(uv_loop_t *loop, const struct config *config, struct store *store,
		      void (*changed)(void))
{
	struct stat status;

	watch.store = store;
	watch.changed = changed;
	watch.proc = xasprintf("%s/proc", config->host_root);
	watch.mountinfo_path = xasprintf("%s/%s/mountinfo", watch.proc, host_process(config));
	char *namespace = xasprintf("%s/%s/ns/mnt", watch.proc, host_process(config));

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
			  *config->host_root ? "--host-root must hold the host's /proc"
					     : "iolensd needs /proc");
	/* What was mounted already is no event. */
	mount_events_clear();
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
	free(watch.proc);
	free(watch.mountinfo_path);
	watch.proc = watch.mountinfo_path = NULL;
	mount_events_clear();
	filesystems_clear();
}

void mount_watch_tick(uint64_t now_ns)
{
	forget_past_filesystems(now_ns);
	mount_watch_catch_up();
	/* A volume can grow onto another disk without any mount changing. */
	if (++watch.ticks % TICKS_BETWEEN_DISK_TRACES == 0 && filesystem_count()) {
		struct filesystem *fs =
			filesystem_at(watch.ticks / TICKS_BETWEEN_DISK_TRACES % filesystem_count());

		if (fs->kernel_id && !fs->unmounted_ns)
			disks_trace(fs);
	}
}

struct filesystem *mount_watch_resolve(uint32_t kernel_id)
{
	struct filesystem *fs = filesystem_by_kernel_id(kernel_id);

	if (fs || !is_stale())
		return fs;
	read_mounts();
	return filesystem_by_kernel_id(kernel_id);
}
