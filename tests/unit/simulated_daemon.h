/* SPDX-License-Identifier: MIT */
/*
 * The simulated host behind a socket, for a real recorder. A thread answers, and only while the
 * recorder waits for it, so the host may be changed between two rounds.
 */
#ifndef IOLENS_TESTS_SIMULATED_DAEMON_H
#define IOLENS_TESTS_SIMULATED_DAEMON_H

#include <pthread.h>
#include <sys/socket.h>

#include "daemon/archive/record/recorder.h"
#include "tests/unit/host.h"

static pthread_t daemon_thread;
static int daemon_socket;

static inline void daemon_answer(const char *line, size_t length)
{
	cJSON *request = json_parse_exact(line, length);
	char *params = json_print_exact(json_field(request, "params"));
	bool is_why = same_text(json_text(request, "method"), "why");
	struct rpc_error error = { 0 };
	char *result = call_method(is_why ? &why_method : &export_method, params, &error);

	if (result)
		dprintf(daemon_socket, "{\"result\":%s}\n", result);
	else
		dprintf(daemon_socket, "{\"error\":{\"message\":\"code %d\"}}\n", error.code);
	rpc_error_clear(&error);
	free(result);
	free(params);
	cJSON_Delete(request);
}

static inline void *daemon_serve(void *unused)
{
	FILE *requests = fdopen(daemon_socket, "r");
	char *line = NULL;
	size_t size = 0;
	ssize_t length;

	while ((length = getline(&line, &size, requests)) > 0)
		daemon_answer(line, (size_t)length);
	free(line);
	fclose(requests);
	return NULL;
}

/* After host_start(). */
static inline void host_name_run(unsigned run)
{
	struct origin *origin = &host.recording->origin;

	snprintf(origin->instance, sizeof(origin->instance), "%016x", run);
	snprintf(origin->boot, sizeof(origin->boot), "boot-%u", run);
}

static inline void recorder_start(struct recorder *recorder, const char *path,
				  struct retention retention)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		abort();
	daemon_socket = pair[1];
	*recorder = (struct recorder){
		.options = { path, .retention = retention, .sync_ns = 50 * NS_PER_SECOND },
		.link = { .connected = true, .fd = pair[0] },
	};
	if (pthread_create(&daemon_thread, NULL, daemon_serve, NULL))
		abort();
}

/* Writes nothing more, like a kill. */
static inline void recorder_end(struct recorder *recorder)
{
	recorder_release(recorder);
	pthread_join(daemon_thread, NULL);
}

static inline void recorder_round(struct recorder *recorder)
{
	char *problem = recorder_catch_up(recorder);

	if (problem) {
		fprintf(stderr, "the recorder could not write: %s\n", problem);
		abort();
	}
}

#endif
