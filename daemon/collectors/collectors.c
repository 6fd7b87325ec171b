// SPDX-License-Identifier: MIT
#include "daemon/collectors/collectors.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/host/cgroups.h"
#include "daemon/collectors/fs/fs.h"
#include "daemon/collectors/self.h"
#include "daemon/host/who.h"
#include "daemon/kernel/btf.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hooks.h"
#include "daemon/kernel/rows.h"
#include "daemon/kernel/waits.h"
#include "daemon/host/mount_hooks.h"
#include "daemon/host/mount_watch.h"
#include "proto/clock.h"
#include "proto/log.h"
#include "proto/memory.h"

extern const struct collector fs_collector, dcache_collector, pagecache_collector, ext4_collector,
	xfs_collector, block_collector, sched_collector, self_collector;

static const struct collector *const collectors[COLLECTOR_COUNT] = {
	[COLLECTOR_FS] = &fs_collector,
	[COLLECTOR_DCACHE] = &dcache_collector,
	[COLLECTOR_PAGECACHE] = &pagecache_collector,
	[COLLECTOR_EXT4] = &ext4_collector,
	[COLLECTOR_XFS] = &xfs_collector,
	[COLLECTOR_BLOCK] = &block_collector,
	[COLLECTOR_SCHED] = &sched_collector,
	[COLLECTOR_SELF] = &self_collector,
};

static struct standing {
	char *reason;
	uint64_t until_ns;
	enum collector_state state;
	bool configured;  /* what the settings last said */
	bool attribution; /* as at the daemon's start: it is compiled into the programs */
	bool measured;    /* at some time in the open tick */
	bool on_afterwards;
} standings[COLLECTOR_COUNT];

static struct config settings;
static struct store *history;
static uv_loop_t *daemon_loop;
static uv_idle_t worker;

#define FOR_EACH_RUNNING(id)                                                                       \
	for (enum collector_id id = 0; (id) < COLLECTOR_COUNT; (id)++)                             \
		if (standings[id].state == COLLECTOR_ON)

uv_loop_t *collectors_loop(void)
{
	return daemon_loop;
}

static bool work_once(void)
{
	FOR_EACH_RUNNING (id)
		if (collectors[id]->work && collectors[id]->work())
			return true;
	return false;
}

/* Loading takes megabytes of type information for a moment. */
static void tidy_up(void)
{
	static uint32_t tidied_at = UINT32_MAX;

	kernel_btf_release();
	if (tidied_at != core.generation)
		malloc_trim(0);
	tidied_at = core.generation;
}

static void on_idle(uv_idle_t *idle)
{
	if (work_once())
		return;
	uv_idle_stop(idle);
	tidy_up();
}

static void refresh(void)
{
	FOR_EACH_RUNNING (id)
		if (collectors[id]->refresh)
			collectors[id]->refresh(&settings);
	uv_idle_start(&worker, on_idle);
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
	collector->take_row(history, key, row);
}

static void set_state(enum collector_id id, enum collector_state state, char *reason)
{
	free(standings[id].reason);
	standings[id].state = state;
	standings[id].reason = reason;
}

static void turn_off(enum collector_id id)
{
	const char *name = collector_names[id];

	if (standings[id].state == COLLECTOR_ON) {
		/* While the collector can still make sense of its rows. */
		rows_drain(take_row, NULL);
		collectors[id]->stop();
	}
	set_state(id, COLLECTOR_OFF,
		  xasprintf("the %s collector is off: run `iolens enable %s` as root, or set "
			    "`enabled = yes` under [%s] in the config file",
			    name, name, name));
}

static void turn_on(enum collector_id id)
{
	if (standings[id].state == COLLECTOR_ON)
		return;
	const char *reason = collectors[id]->start(&settings);

	if (reason) {
		set_state(id, COLLECTOR_UNAVAILABLE,
			  xasprintf("the %s collector is unavailable: %s", collector_names[id],
				    reason));
		log_warn("%s", standings[id].reason);
		collectors[id]->stop();
		return;
	}
	set_state(id, COLLECTOR_ON, NULL);
	standings[id].measured = true;
	if (collectors[id]->refresh)
		collectors[id]->refresh(&settings);
	uv_idle_start(&worker, on_idle);
}

static void turn(enum collector_id id, bool on)
{
	standings[id].until_ns = 0;
	if (on)
		turn_on(id);
	else
		turn_off(id);
}

void collector_switch(enum collector_id id, bool on, uint64_t for_ns)
{
	struct standing *standing = &standings[id];

	/* A second timed change extends the first, and ends where that would have. */
	if (!standing->until_ns)
		standing->on_afterwards = standing->state != COLLECTOR_OFF;
	turn(id, on);
	if (for_ns)
		standing->until_ns = monotonic_ns() + for_ns;
}

bool collectors_are_busy(void)
{
	return daemon_loop && uv_is_active((uv_handle_t *)&worker);
}

static void adopt(const struct config *config)
{
	settings = *config;
	who_use_config(&settings);
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		settings.collectors[id].attribution = standings[id].attribution;
}

/* Programs attach one after another, so no span fits what they have counted while loading. */
static void leave_out_loading_time(void)
{
	struct store *store = history;
	uint64_t now_ns = monotonic_ns();

	history = store_new(now_ns - NS_PER_SECOND, settings.history_bytes);
	collectors_tick(now_ns);
	store_free(history);
	history = store;
	store_commit(store, now_ns, 0);
}

int collectors_start(uv_loop_t *loop, const struct config *config, struct store *store)
{
	daemon_loop = loop;
	history = store;
	uv_idle_init(loop, &worker);
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		standings[id].attribution = config->collectors[id].attribution;
	adopt(config);
	int error = core_start(config);

	if (error)
		return error;
	error = cgroups_start(loop, config->host_root);
	if (error) {
		log_error("cannot follow cgroups: %s", bpf_failure_text(error));
		return error;
	}
	mount_hooks_start(config->hooks);
	error = mount_watch_start(loop, config, store, refresh);
	if (error)
		return error;
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++) {
		standings[id].configured = config->collectors[id].enabled || id == COLLECTOR_SELF;
		turn(id, standings[id].configured);
	}
	/* Nobody is waiting for the loop yet, and the first answer should be a whole one. */
	while (work_once())
		;
	tidy_up();
	leave_out_loading_time();
	return 0;
}

void collectors_reload(const struct config *config)
{
	adopt(config);
	for (enum collector_id id = 0; id < COLLECTOR_SELF; id++) {
		if (config->collectors[id].attribution != standings[id].attribution)
			log_warn("the attribution of %s changes at the next restart",
				 collector_names[id]);
		/* A switch made by hand stands until the file says something new. */
		if (config->collectors[id].enabled == standings[id].configured)
			continue;
		standings[id].configured = config->collectors[id].enabled;
		turn(id, standings[id].configured);
	}
	refresh();
}

void collectors_tick(uint64_t now_ns)
{
	uint32_t measuring = 0;

	mount_watch_tick(now_ns);
	cgroups_tick();
	FOR_EACH_RUNNING (id)
		if (collectors[id]->sample)
			collectors[id]->sample(history, now_ns);
	rows_drain(take_row, NULL);
	losses_store(history);
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++) {
		struct standing *standing = &standings[id];

		measuring |= (uint32_t)standing->measured << id;
		if (standing->until_ns && now_ns >= standing->until_ns)
			turn(id, standing->on_afterwards);
		standing->measured = standing->state == COLLECTOR_ON;
	}
	store_commit(history, now_ns, measuring);
	/* Hooks are detached a while after an unmount, with no event to say when. */
	uv_idle_start(&worker, on_idle);
}

void collectors_stop(void)
{
	if (!daemon_loop)
		return;
	if (core.object &&
	    (!function_hooks_refusal(HOOKS_FENTRY) || !function_hooks_refusal(HOOKS_KPROBE)))
		hooks_hand_over();
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++) {
		if (standings[id].state == COLLECTOR_ON)
			collectors[id]->stop();
		set_state(id, COLLECTOR_OFF, NULL);
	}
	mount_watch_stop();
	mount_hooks_stop();
	cgroups_stop();
	kernel_btf_release();
	core_stop();
	uv_close((uv_handle_t *)&worker, NULL);
	daemon_loop = NULL;
}

struct collector_status collector_status(enum collector_id id)
{
	const struct standing *standing = &standings[id];
	bool on = standing->state == COLLECTOR_ON;

	return (struct collector_status){
		.state = standing->state,
		.hooks = on && collectors[id]->hooks ? collectors[id]->hooks() : NULL,
		.reason = standing->reason,
		.attribution = standing->attribution,
		.until_ns = standing->until_ns,
	};
}

bool collector_report(enum collector_id id, size_t index, struct coverage_report *report)
{
	const struct collector *collector = collectors[id];

	*report = (struct coverage_report){ .subject = collector_names[id] };
	if (standings[id].state != COLLECTOR_ON)
		return false;
	if (collector->report)
		return collector->report(index, report);
	report->hooks = collector_status(id).hooks;
	for (const struct metric *const *metric = collector->metrics; *metric; metric++) {
		report->items[report->item_count].name = (*metric)->name;
		report->items[report->item_count++].coverage =
			metric_coverage(*metric, (struct coverage_subject){ 0 });
	}
	return index == 0;
}

const struct metric *metric_at(size_t index)
{
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		for (size_t i = 0; collectors[id]->metrics[i]; i++)
			if (index-- == 0)
				return collectors[id]->metrics[i];
	return NULL;
}

const struct metric *metric_by_name(const char *name)
{
	const struct metric *metric;

	for (size_t i = 0; (metric = metric_at(i)); i++)
		if (strcmp(metric->name, name) == 0)
			break;
	return metric;
}

struct coverage metric_coverage(const struct metric *metric, struct coverage_subject subject)
{
	const struct collector *collector = collectors[metric->collector];

	if (standings[metric->collector].state != COLLECTOR_ON)
		return (struct coverage){ NOT_MEASURED, standings[metric->collector].reason };
	return collector->coverage ? collector->coverage(metric, subject)
				   : (struct coverage){ MEASURED, NULL };
}

const char *filesystem_hooks(const struct filesystem *fs)
{
	return standings[COLLECTOR_FS].state == COLLECTOR_ON ? fs_method_of(fs) : NULL;
}

const char *mount_event_hooks(void)
{
	enum hook_method method = mount_hooks_method();

	if (method == HOOKS_AUTO && fs_watches_syscalls())
		method = HOOKS_SYSCALL;
	return method == HOOKS_AUTO ? "poll" : hook_method_names[method];
}

bool cause_is_told_apart(enum cause cause)
{
	return waits_can_tell(cause);
}
