// SPDX-License-Identifier: MIT
/* iolensd: builds the parts, joins them in one recording, drives them from one loop, and stops
 * them. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/collectors/collectors.h"
#include "daemon/collectors/self.h"
#include "daemon/host/cgroups.h"
#include "daemon/host/mount_hooks.h"
#include "daemon/host/mount_watch.h"
#include "daemon/host/origin.h"
#include "daemon/kernel/core.h"
#include "daemon/kernel/hooks.h"
#include "daemon/runtime/log_outlet.h"
#include "daemon/runtime/manager.h"
#include "daemon/runtime/pod_names.h"
#include "daemon/runtime/process.h"
#include "daemon/runtime/recorder_state.h"
#include "daemon/runtime/sacrifices.h"
#include "daemon/runtime/settings.h"
#include "daemon/runtime/switch.h"
#include "daemon/runtime/ticker.h"
#include "daemon/runtime/watching.h"
#include "daemon/runtime/turns.h"
#include "daemon/server/connections.h"
#include "daemon/server/listener.h"
#include "daemon/server/server.h"
#include "proto/clock.h"
#include "proto/log.h"

/* Clients wait for the first tick, so that even the first answer has some history. */
#define FIRST_TICK_NS (100 * NS_PER_MS)

static uv_loop_t loop;
static uv_signal_t hangup, terminate, interrupt;
static struct config *config;
static struct recording *recording;
static struct host host;
static int listener;
static int exit_status = EXIT_SUCCESS;
static bool serving;

/* A SIGHUP that comes while the daemon starts is held until it can reload. */
static void mask_reloads(int how)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigprocmask(how, &signals, NULL);
}

static void catch_up(void)
{
	struct own_cost *cost = &recording->status.cost;

	mount_watch_catch_up();
	origin_catch_up(&recording->origin);
	self_measure_cost(cost);
	cost->clients = connection_count();
	cost->ticks = ticker_counts().ticks;
	cost->late_ticks = ticker_counts().late_ticks;
	cost->longest_turn_ns = turns_longest().wall_ns;
	cost->longest_turn_cpu_ns = turns_longest().cpu_ns;
	cost->lost_log_lines = log_lost_lines();
}

static struct service service = {
	.methods = (const struct method *const[]){ READING_METHODS, &subscribe_method,
						   &unsubscribe_method, &stream_method,
						   &enable_method, &disable_method,
						   &recorder_state_method, &export_method,
						   &findings_method, &name_pods_method, NULL },
	.topics = (const struct topic *const[]){ READING_TOPICS, &findings_topic, NULL },
	.catch_up = catch_up,
};

/* The settings that a reload may change, the collectors' own aside. */
static void apply_settings(void)
{
	host.root = config->host_root;
	service.limits = config->limits;
	store_set_budget(recording->store, config->history_bytes);
	who_use_groups(config->apps, config->app_count);
}

static void on_reload(uv_signal_t *handle, int number)
{
	struct config *old = config;

	manager_reloading();

	struct config *fresh = settings_reload(old);

	if (!fresh) {
		manager_ready("Measuring with the old settings: the config file is wrong");
		return;
	}
	config = fresh;
	apply_settings();
	collectors_reload(&config->measuring);
	server_review();
	config_free(old);
	log_info("reloaded the settings");
	manager_ready("Measuring");
}

static void start_serving(void)
{
	if (server_start(&loop, listener, &service)) {
		exit_status = EXIT_FAILURE;
		uv_stop(&loop);
		return;
	}
	serving = true;
	turns_forget();
	recording->on_news = connections_wake;
	uv_signal_start(&hangup, on_reload, SIGHUP);
	mask_reloads(SIG_UNBLOCK);
	log_info("version " IOLENS_VERSION " is listening on %s", listener_name());
	manager_ready("Measuring");
}

static void sample(uint64_t now_ns)
{
	mount_watch_tick();
	cgroups_tick();
	collectors_sample(now_ns);
}

static void on_tick(uint64_t now_ns)
{
	recording_forget_past(recording, now_ns);
	sample(now_ns);
	recording_commit(recording, now_ns);
	sacrifices_log(recording->store, now_ns);
	watching_tick();
	log_say_lost();
	if (serving)
		server_review();
	else
		start_serving();
}

static void on_stop(uv_signal_t *handle, int number)
{
	log_debug("stopping on SIG%s", number == SIGINT ? "INT" : "TERM");
	uv_stop(&loop);
}

/* Loading can take seconds on a slow machine, and the kernel undoes all of it at exit. */
static void on_stop_while_loading(int number)
{
	listener_unlink(); /* NOLINT(bugprone-signal-handler): only lstat() and unlink() */
	_exit(EXIT_SUCCESS);
}

/* Programs attach one after another, so no span fits what they have counted while loading. */
static void leave_out_loading_time(void)
{
	struct store *store = recording->store;
	uint64_t now_ns = monotonic_ns();

	recording->store = store_new(store_start_ns(store), config->history_bytes);
	sample(now_ns);
	losses_store(&recording->losses, recording->store);
	store_free(recording->store);
	recording->store = store;
	recording_begin(recording, now_ns);
}

/* On failure it has logged the cause and the remedy. */
static int start_measuring(void)
{
	const struct collector_settings *settings = &config->measuring;
	int error = core_start(&(struct core_settings){
		.rows = config->rows,
		.max_filesystems = config->max_filesystems,
		.sched_attribution = settings->collectors[COLLECTOR_SCHED].attribution,
	});

	if (error)
		return error;
	error = cgroups_start(&loop, host.root);
	if (error) {
		log_error("cannot follow cgroups: %s", bpf_failure_text(error));
		return error;
	}
	mount_hooks_start(settings->hooks);
	error = mount_watch_start(&loop, &host, collectors_refresh);
	if (error)
		return error;
	collectors_start(&loop, recording, settings);
	leave_out_loading_time();
	return 0;
}

/* Safe after a failed start. */
static void stop_measuring(void)
{
	if (core.object &&
	    (!function_hooks_refusal(HOOKS_FENTRY) || !function_hooks_refusal(HOOKS_KPROBE)))
		hooks_hand_over();
	collectors_stop();
	mount_watch_stop();
	mount_hooks_stop();
	cgroups_stop();
	who_use_groups(NULL, 0);
	core_stop();
}

static void run(void)
{
	service.recording = host.recording = recording =
		recording_new(monotonic_ns(), config->history_bytes);
	origin_describe(&recording->origin);
	recorder_state_keep_in(&recording->recorders);
	pod_names_keep_in(&recording->pods);
	apply_settings();
	uv_signal_init(&loop, &hangup);
	uv_signal_init(&loop, &terminate);
	uv_signal_init(&loop, &interrupt);
	manager_start(&loop);
	watching_start(&loop, recording);
	turns_start(&loop);

	if (start_measuring() || ticker_start(&loop, monotonic_ns() + FIRST_TICK_NS, on_tick)) {
		exit_status = EXIT_FAILURE;
	} else {
		recording->status.cost.is_locked = process_lock_memory();
		uv_signal_start(&terminate, on_stop, SIGTERM);
		uv_signal_start(&interrupt, on_stop, SIGINT);
		uv_run(&loop, UV_RUN_DEFAULT);
	}

	mask_reloads(SIG_BLOCK);
	listener_unlink();
	manager_stop();
	ticker_stop();
	watching_stop();
	turns_stop();
	server_stop();
	stop_measuring();
	uv_close((uv_handle_t *)&hangup, NULL);
	uv_close((uv_handle_t *)&terminate, NULL);
	uv_close((uv_handle_t *)&interrupt, NULL);
	uv_run(&loop, UV_RUN_NOWAIT);
	recording_free(recording);
}

static int serve(void)
{
	int err = uv_loop_init(&loop);

	if (err) {
		log_error("cannot start the event loop: %s", uv_strerror(err));
		return EXIT_FAILURE;
	}
	mask_reloads(SIG_BLOCK);
	signal(SIGTERM, on_stop_while_loading);
	signal(SIGINT, on_stop_while_loading);
	/* Before any program is loaded, so that a second daemon costs the host nothing. */
	listener = listener_open(config->socket);
	if (listener < 0) {
		exit_status = EXIT_FAILURE;
	} else {
		service.recorder_uid = recorder_uid();
		/* A working directory would keep its filesystem from being unmounted. */
		if (chdir("/"))
			log_warn("cannot change to /: %s", strerror(errno));
		run();
		close(listener);
	}
	uv_loop_close(&loop);
	return exit_status;
}

int main(int argc, char **argv)
{
	process_prepare();

	struct options options = options_parse(argc, argv);
	int status = EXIT_SUCCESS;

	log_set_verbose(options.verbose);
	config = settings_load(&options);
	if (!config)
		return EXIT_FAILURE;
	if (options.check_config) {
		config_print(config, stdout);
	} else {
		log_outlet_start();
		status = serve();
		log_outlet_stop();
	}
	config_free(config);
	return status;
}
