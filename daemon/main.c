// SPDX-License-Identifier: MIT
/* iolensd: starts each stage, drives them from one loop, and stops them. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/collectors/collectors.h"
#include "proto/clock.h"
#include "proto/log.h"
#include "daemon/runtime/manager.h"
#include "daemon/runtime/settings.h"
#include "daemon/runtime/ticker.h"
#include "daemon/server/listener.h"
#include "daemon/server/server.h"
#include "proto/json.h"
#include "proto/memory.h"

/* Clients wait for the first tick, so that even the first answer has some history. */
#define FIRST_TICK_NS (100 * NS_PER_MS)
#define OWN_MAPPING_BYTES (1 << 20)

static uv_loop_t loop;
static uv_signal_t hangup, terminate, interrupt;
static struct config *config;
static struct store *store;
static int listener;
static int exit_status = EXIT_SUCCESS;
static bool serving;

static void *allocate(size_t size)
{
	return xreallocarray(NULL, size, 1);
}

static void prepare_process(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	/* Otherwise glibc raises its threshold after a large reply, and keeps that memory. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
	mallopt(M_TRIM_THRESHOLD, OWN_MAPPING_BYTES);
	/* Short of memory, cJSON would silently leave fields out. */
	cJSON_InitHooks(&(cJSON_Hooks){ allocate, free });
	signal(SIGPIPE, SIG_IGN);
}

/* A SIGHUP that comes while the daemon starts is held until it can reload. */
static void mask_reloads(int how)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigprocmask(how, &signals, NULL);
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
	store_set_budget(store, config->history_bytes);
	collectors_reload(config);
	server_reload(config);
	config_free(old);
	log_info("reloaded the settings");
	manager_ready("Measuring");
}

static void start_serving(void)
{
	if (server_start(&loop, listener, store, config)) {
		exit_status = EXIT_FAILURE;
		uv_stop(&loop);
		return;
	}
	serving = true;
	uv_signal_start(&hangup, on_reload, SIGHUP);
	mask_reloads(SIG_UNBLOCK);
	log_info("version " IOLENS_VERSION " is listening on %s", listener_name());
	manager_ready("Measuring");
}

static void on_tick(uint64_t now_ns)
{
	collectors_tick(now_ns);
	if (serving)
		server_tick();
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

static void run(void)
{
	store = store_new(monotonic_ns(), config->history_bytes);
	uv_signal_init(&loop, &hangup);
	uv_signal_init(&loop, &terminate);
	uv_signal_init(&loop, &interrupt);
	manager_start(&loop);

	int error = collectors_start(&loop, config, store);
	uint64_t start_ns = monotonic_ns();

	if (error || ticker_start(&loop, start_ns, start_ns + FIRST_TICK_NS, on_tick)) {
		exit_status = EXIT_FAILURE;
	} else {
		uv_signal_start(&terminate, on_stop, SIGTERM);
		uv_signal_start(&interrupt, on_stop, SIGINT);
		uv_run(&loop, UV_RUN_DEFAULT);
	}

	mask_reloads(SIG_BLOCK);
	listener_unlink();
	manager_stop();
	ticker_stop();
	server_stop();
	collectors_stop();
	uv_close((uv_handle_t *)&hangup, NULL);
	uv_close((uv_handle_t *)&terminate, NULL);
	uv_close((uv_handle_t *)&interrupt, NULL);
	uv_run(&loop, UV_RUN_NOWAIT);
	store_free(store);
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
	struct options options = options_parse(argc, argv);
	int status = EXIT_SUCCESS;

	log_set_verbose(options.verbose);
	prepare_process();
	config = settings_load(&options);
	if (!config)
		return EXIT_FAILURE;
	if (options.check_config)
		config_print(config, stdout);
	else
		status = serve();
	config_free(config);
	return status;
}
