// SPDX-License-Identifier: MIT
#include "daemon/archive/record/record.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/archive/record/recorder.h"
#include "daemon/recording/recorders.h"
#include "proto/clock.h"
#include "proto/json_writer.h"
#include "proto/label.h"
#include "proto/log.h"
#include "proto/memory.h"

#define RECONNECT_NS NS_PER_SECOND
#define RETRY_NS (10 * NS_PER_SECOND)

struct program {
	struct recorder recorder;
	int signals;
	bool stopping;
	bool said_away;
	char *problem; /* why the archive is not being written, or NULL */
};

static void put_shortened(struct buffer *out, const char *name, const char *text)
{
	char *label = label_from_name(text);

	label[strnlen(label, RECORDER_TEXT_BYTES - 1)] = '\0';
	label[utf8_valid_length(label)] = '\0';
	json_put_text(out, name, label);
	free(label);
}

/* For `iolens status`. The archive does not depend on the daemon's taking it. */
static void tell_daemon(struct program *program)
{
	struct recorder *recorder = &program->recorder;
	char *path = realpath(recorder->options.folder, NULL), *refusal = NULL;
	struct buffer out = { 0 };

	json_open_object(&out, NULL);
	put_shortened(&out, "folder", path ? path : recorder->options.folder);
	json_put_u64(&out, "bytes", folder_bytes(&recorder->folder));
	if (program->problem)
		put_shortened(&out, "problem", program->problem);
	json_put_bool(&out, "stopped", program->stopping);
	json_close_object(&out);

	char *params = buffer_take_text(&out);

	cJSON_Delete(link_call(&recorder->link, "recorder_state", params, &refusal));
	free(refusal);
	free(params);
	free(path);
}

/* Takes the problem. Only its beginning and its end are logged. */
static void set_problem(struct program *program, char *problem)
{
	const char *folder = program->recorder.options.folder;

	if (problem && !program->problem)
		log_warn("cannot write %s: %s. History waits in the daemon's memory until it can",
			 folder, problem);
	if (!problem && program->problem)
		log_info("writing %s again", folder);
	free(program->problem);
	program->problem = problem;
}

/* Returns 0, or a negative errno. */
static int connect_to_daemon(struct program *program)
{
	struct recorder *recorder = &program->recorder;

	if (recorder->link.connected)
		return 0;

	int error = link_connect(&recorder->link, recorder->options.socket);

	if (error)
		return error;
	log_info("recording into %s", recorder->options.folder);
	program->said_away = false;
	/* Now, since the first write may never return. */
	tell_daemon(program);
	return 0;
}

/* Returns how long it is from this round's start to the next. */
static uint64_t do_round(struct program *program)
{
	struct recorder *recorder = &program->recorder;
	uint64_t pages = recorder->pages;
	int error = connect_to_daemon(program);

	if (error) {
		if (!program->said_away)
			log_info("waiting for the daemon at %s: %s", recorder->options.socket,
				 strerror(-error));
		program->said_away = true;
		return RECONNECT_NS;
	}

	char *problem = recorder_catch_up(recorder);

	if (!recorder->link.connected) {
		free(problem);
		return RECONNECT_NS;
	}
	if (problem || recorder->pages > pages)
		set_problem(program, problem);
	tell_daemon(program);
	if (problem)
		return MIN(recorder->options.sync_ns, RETRY_NS);
	/* A daemon that has only just started has no tick yet. */
	return recorder->pages > pages ? recorder_pause_ns(recorder) : RECONNECT_NS;
}

/* Ends early at a signal. The daemon sends nothing unasked, so input means that it has gone. */
static void sleep_until(struct program *program, uint64_t due_ns)
{
	struct daemon_link *link = &program->recorder.link;
	uint64_t now_ns;

	do {
		struct pollfd watched[] = { { .fd = program->signals, .events = POLLIN },
					    { .fd = link->connected ? link->fd : -1,
					      .events = POLLIN } };

		now_ns = monotonic_ns();
		poll(watched, ARRAY_SIZE(watched),
		     due_ns > now_ns ? (int)howmany(due_ns - now_ns, NS_PER_MS) : 0);
		program->stopping = watched[0].revents;
		if (watched[1].revents) {
			link_close(link);
			due_ns = MIN(due_ns, monotonic_ns() + RECONNECT_NS);
		}
	} while (!program->stopping && now_ns < due_ns);
}

static int watch_signals(void)
{
	sigset_t stopping;

	sigemptyset(&stopping);
	sigaddset(&stopping, SIGTERM);
	sigaddset(&stopping, SIGINT);
	sigprocmask(SIG_BLOCK, &stopping, NULL);
	return signalfd(-1, &stopping, SFD_CLOEXEC);
}

/* What waiting cannot mend is refused at the start. */
static bool can_begin(struct program *program)
{
	const struct record_options *options = &program->recorder.options;
	int error = -recorder_resume(&program->recorder);

	if (error == EWOULDBLOCK) {
		log_error("another recorder is writing %s; stop it, or name another folder",
			  options->folder);
		return false;
	}
	if (error && error != EROFS && error != ENOSPC && error != EDQUOT && error != EIO) {
		log_error("cannot record into %s: %s", options->folder, strerror(error));
		return false;
	}
	error = -connect_to_daemon(program);
	if (error != EACCES && error != ENAMETOOLONG)
		return true;
	log_error("cannot connect to %s: %s%s", options->socket, strerror(error),
		  error == EACCES ? "; join the group with `sudo usermod -aG iolens $USER`" : "");
	return false;
}

static void run(struct program *program)
{
	while (!program->stopping) {
		uint64_t start_ns = monotonic_ns();

		sleep_until(program, start_ns + do_round(program));
	}
	do_round(program);
}

int record_main(int argc, char **argv)
{
	log_set_program("iolens");

	struct program program = { 0 };
	int code = record_options_parse(&program.recorder.options, argc, argv);

	if (code != OPTIONS_GO_ON)
		return code;
	prctl(PR_SET_NAME, RECORDER_NAME);
	program.signals = watch_signals();
	if (program.signals < 0) {
		log_error("cannot watch for signals: %s", strerror(errno));
		return EXIT_FAILURE;
	}

	bool began = can_begin(&program);

	if (began)
		run(&program);
	code = began && !program.problem ? EXIT_SUCCESS : EXIT_FAILURE;
	recorder_release(&program.recorder);
	free(program.problem);
	close(program.signals);
	return code;
}
