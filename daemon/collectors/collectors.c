// SPDX-License-Identifier: MIT
#include "daemon/collectors/collectors.h"

#include <stdlib.h>

#include "daemon/collectors/fs/syscalls.h"
#include "daemon/collectors/publish.h"
#include "daemon/collectors/self.h"
#include "daemon/host/cgroups.h"
#include "daemon/host/mount_hooks.h"
#include "daemon/host/mount_watch.h"
#include "daemon/host/who.h"
#include "daemon/kernel/btf.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/rows.h"
#include "daemon/kernel/sleep_causes.h"
#include "proto/clock.h"
#include "proto/log.h"
#include "proto/memory.h"
#include "proto/pages.h"

extern const struct collector fs_collector, dcache_collector, pagecache_collector, ext4_collector,
	xfs_collector, block_collector, sched_collector, waits_collector, async_collector,
	files_collector, processes_collector, perf_collector, self_collector;

static const struct collector *const collectors[COLLECTOR_COUNT] = {
	[COLLECTOR_FS] = &fs_collector,
	[COLLECTOR_DCACHE] = &dcache_collector,
	[COLLECTOR_PAGECACHE] = &pagecache_collector,
	[COLLECTOR_EXT4] = &ext4_collector,
	[COLLECTOR_XFS] = &xfs_collector,
	[COLLECTOR_BLOCK] = &block_collector,
	[COLLECTOR_SCHED] = &sched_collector,
	[COLLECTOR_WAITS] = &waits_collector,
	[COLLECTOR_ASYNC] = &async_collector,
	[COLLECTOR_FILES] = &files_collector,
	[COLLECTOR_PROCESSES] = &processes_collector,
	[COLLECTOR_PERF] = &perf_collector,
	[COLLECTOR_SELF] = &self_collector,
};

static struct collector_context context;
static struct collector_status *statuses;   /* the recording's */
static bool on_afterwards[COLLECTOR_COUNT]; /* when a timed change ends */
static bool had_work[COLLECTOR_COUNT]; /* so its next piece may change something, though its last */
static uv_idle_t worker;

#define FOR_EACH_RUNNING(id)                                                                       \
	for (enum collector_id id = 0; (id) < COLLECTOR_COUNT; (id)++)                             \
		if (statuses[id].state == COLLECTOR_ON)

/* What the daemon can do that is no one collector's. */
static void publish_abilities(void)
{
	enum hook_method method = mount_hooks_method();

	/* Without hooks of their own, mount changes are heard of through those on system calls. */
	if (method == HOOKS_AUTO && syscall_hooks_attached())
		method = HOOKS_SYSCALL;
	context.recording->status.mount_events = method ? hook_method_names[method] : "poll";
	context.recording->status.no_cgroups = cgroups_unnamed();
	context.recording->status.late_cgroups = cgroups_named_late();
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		context.recording->status.tells_apart[cause] = sleep_causes_can_tell(cause);
}

static void publish(enum collector_id id, uint64_t from_ns)
{
	publish_all(context.recording, id, collectors[id], from_ns);
	publish_abilities();
}

static bool work_once(void)
{
	FOR_EACH_RUNNING (id) {
		bool more = collectors[id]->work && collectors[id]->work();

		if (more || had_work[id])
			publish(id, monotonic_ns());
		had_work[id] = more;
		if (more)
			return true;
	}
	return false;
}

/* Loading takes megabytes of type information for a moment. */
static void tidy_up(void)
{
	static uint32_t tidied_at = UINT32_MAX;

	kernel_btf_release();
	if (tidied_at != core.generation)
		pages_give_back();
	tidied_at = core.generation;
}

static void on_idle(uv_idle_t *idle)
{
	if (work_once())
		return;
	uv_idle_stop(idle);
	tidy_up();
}

static void refresh(enum collector_id id, uint64_t now_ns)
{
	if (collectors[id]->refresh)
		collectors[id]->refresh(&context);
	publish(id, now_ns);
	had_work[id] = collectors[id]->work;
	uv_idle_start(&worker, on_idle);
}

void collectors_refresh(void)
{
	if (!statuses)
		return;
	FOR_EACH_RUNNING (id)
		refresh(id, monotonic_ns());
}

static void take_row(const struct kernel_row *row, void *unused)
{
	const struct collector *collector = collectors[ROW_COLLECTOR(row->key.what)];
	uint32_t subject = ROW_SUBJECT(row->key.what);
	struct series_key key = { 0 };
	struct who_labels who;

	who_label(&who, &row->key.who);
	key.cgroup = who.cgroup;
	key.app = who.app;
	if (row->key.what & ROW_ON_FILESYSTEM && subject) {
		const struct filesystem *fs = mount_watch_resolve(subject);

		key.fsid = fs ? fs->fsid : 0;
	}
	collector->take_row(context.recording, key, row);
}

/* Takes over both texts. */
static void record_absence(enum collector_id id, enum collector_state state, char *reason,
			   char *past_reason, uint64_t from_ns)
{
	statuses[id].state = state;
	statuses[id].hooks = NULL;
	coverage_publish_running(context.recording, id,
				 (struct coverage){ NOT_MEASURED, .reason = reason, past_reason },
				 from_ns);
	publish_abilities();
	free(reason);
	free(past_reason);
}

static void turn_off(enum collector_id id, uint64_t now_ns)
{
	const char *name = collector_names[id];

	if (statuses[id].state == COLLECTOR_ON) {
		/* While the collector can still make sense of its rows. */
		rows_drain(take_row, NULL);
		collectors[id]->stop();
	}
	record_absence(id, COLLECTOR_OFF,
		       xasprintf("the %s collector is off: run `iolens enable %s` as root, or set "
				 "`enabled = yes` under [%s] in the config file",
				 name, name, name),
		       xasprintf("the %s collector was off", name), now_ns);
}

static void turn_on(enum collector_id id, uint64_t now_ns)
{
	const char *name = collector_names[id];

	if (statuses[id].state == COLLECTOR_ON)
		return;
	const char *reason = collectors[id]->start(&context);

	if (reason) {
		char *now = xasprintf("the %s collector is unavailable: %s", name, reason);
		char *then = xasprintf("the %s collector was unavailable: %s", name, reason);

		log_warn("%s", now);
		collectors[id]->stop();
		record_absence(id, COLLECTOR_UNAVAILABLE, now, then, now_ns);
		return;
	}
	uint64_t started_ns = monotonic_ns();

	statuses[id].state = COLLECTOR_ON;
	coverage_publish_running(context.recording, id, (struct coverage){ .level = MEASURED },
				 started_ns);
	refresh(id, started_ns);
}

static void turn(enum collector_id id, bool on, uint64_t now_ns)
{
	statuses[id].until_ns = 0;
	(on ? turn_on : turn_off)(id, now_ns);
}

void collector_switch(enum collector_id id, bool on, uint64_t for_ns)
{
	/* A second timed change extends the first, and ends where that would have. */
	if (!statuses[id].until_ns)
		on_afterwards[id] = statuses[id].state != COLLECTOR_OFF;
	turn(id, on, monotonic_ns());
	if (for_ns)
		statuses[id].until_ns = monotonic_ns() + for_ns;
}

bool collectors_are_busy(void)
{
	return uv_is_active((uv_handle_t *)&worker);
}

/* Attribution stays as at the start: it is compiled into the programs. */
static void adopt(const struct collector_settings *settings)
{
	context.settings = *settings;
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		context.settings.collectors[id].attribution = statuses[id].attribution;
	memcpy(context.recording->status.slow_ns, settings->slow_ns, sizeof(settings->slow_ns));
	memcpy(context.recording->status.slow_is_set, settings->slow_is_set,
	       sizeof(settings->slow_is_set));
}

void collectors_start(uv_loop_t *loop, struct recording *recording,
		      const struct collector_settings *settings)
{
	context = (struct collector_context){ .loop = loop, .recording = recording };
	statuses = recording->status.collectors;
	uv_idle_init(loop, &worker);
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		statuses[id].attribution = settings->collectors[id].attribution;
	adopt(settings);
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		turn(id, settings->collectors[id].enabled || id == COLLECTOR_SELF, monotonic_ns());
	/* Nobody is waiting for the loop yet, and the first answer should be a whole one. */
	while (work_once())
		;
	tidy_up();
}

void collectors_reload(const struct collector_settings *settings)
{
	struct collector_settings before = context.settings;

	adopt(settings);
	for (enum collector_id id = 0; id < COLLECTOR_SELF; id++) {
		if (settings->collectors[id].attribution != statuses[id].attribution)
			log_warn("the attribution of %s changes at the next restart",
				 collector_names[id]);
		/* A switch made by hand stands until the file says something new. */
		if (settings->collectors[id].enabled != before.collectors[id].enabled)
			turn(id, settings->collectors[id].enabled, monotonic_ns());
	}
	collectors_refresh();
}

void collectors_sample(uint64_t now_ns)
{
	struct recording *recording = context.recording;
	/* What a sample finds may have been so at any time in the tick. */
	uint64_t from_ns = store_end_ns(recording->store);

	FOR_EACH_RUNNING (id)
		if (collectors[id]->sample && collectors[id]->sample(recording, now_ns))
			publish(id, from_ns);
	rows_drain(take_row, NULL);
	FOR_EACH_RUNNING (id)
		if (collectors[id]->conclude)
			collectors[id]->conclude(recording);
	self_take_kernel_losses(&recording->losses);
	FOR_EACH_RUNNING (id)
		publish_host(recording, id, collectors[id], from_ns);
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		if (statuses[id].until_ns && now_ns >= statuses[id].until_ns)
			turn(id, on_afterwards[id], now_ns);
	/* Hooks are detached a while after an unmount, with no event to say when. */
	uv_idle_start(&worker, on_idle);
}

void collectors_stop(void)
{
	if (!statuses)
		return;
	FOR_EACH_RUNNING (id)
		collectors[id]->stop();
	statuses = NULL;
	kernel_btf_release();
	uv_close((uv_handle_t *)&worker, NULL);
}
