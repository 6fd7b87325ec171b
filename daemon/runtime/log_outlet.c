// SPDX-License-Identifier: MIT
/*
 * Lines go to a socket, which can be written without waiting. The journal is one. A file on a hung
 * disk, a terminal or a pipe shared with others cannot be, so a child relays the lines to those.
 */
#include "daemon/runtime/log_outlet.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/log.h"

/* How long a log that has kept up so far is waited for, so that a line precedes its effects. */
#define LINE_WAIT_MS 100
#define LAST_WAIT_MS 1000

static int outlet = STDERR_FILENO;
static pid_t relay;
static size_t unwritten_bytes; /* that the relay has yet to confirm */
static bool line_is_torn;

static bool becomes(int fd, short events, int wait_ms)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, .events = events }, 1, wait_ms)) > 0;
}

static void write_all(const char *bytes, size_t left)
{
	while (left) {
		ssize_t written = write(STDERR_FILENO, bytes, left);

		if (written < 0 && (errno != EAGAIN || !becomes(STDERR_FILENO, POLLOUT, -1)))
			return;
		bytes += written > 0 ? written : 0;
		left -= written > 0 ? (size_t)written : 0;
	}
}

static void run_relay(int socket, pid_t daemon)
{
	char bytes[4096];
	ssize_t count;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_NAME, "iolensd-log");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(socket, STDIN_FILENO);
	closefrom(STDERR_FILENO + 1);
	while (getppid() == daemon && (count = read(STDIN_FILENO, bytes, sizeof(bytes))) > 0) {
		write_all(bytes, (size_t)count);
		send(STDIN_FILENO, &count, sizeof(count), MSG_NOSIGNAL);
	}
	_exit(0);
}

static void take_confirmations(int wait_ms)
{
	ssize_t count;

	while (unwritten_bytes && becomes(outlet, POLLIN, wait_ms) &&
	       recv(outlet, &count, sizeof(count), MSG_DONTWAIT) == sizeof(count))
		unwritten_bytes -= (size_t)count;
}

static bool send_text(const char *text)
{
	size_t length = strlen(text), done = 0;

	/* Only a line that is larger than the socket's buffer takes several tries. */
	do {
		ssize_t sent =
			send(outlet, text + done, length - done, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent <= 0)
			break;
		done += (size_t)sent;
		unwritten_bytes += relay ? (size_t)sent : 0;
		line_is_torn = done < length;
	} while (done < length && becomes(outlet, POLLOUT, LINE_WAIT_MS));
	return done == length;
}

static bool offer(const char *line)
{
	take_confirmations(0);

	bool has_kept_up = !unwritten_bytes;

	if ((line_is_torn && !send_text("\n")) || !send_text(line))
		return false;
	if (has_kept_up)
		take_confirmations(LINE_WAIT_MS);
	return true;
}

static int start_relay(void)
{
	pid_t daemon = getpid();
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return errno;

	pid_t child = fork();
	int error = child < 0 ? errno : 0;

	if (!child)
		run_relay(pair[1], daemon);
	close(pair[1]);
	if (error) {
		close(pair[0]);
		return error;
	}
	relay = child;
	outlet = pair[0];
	return 0;
}

void log_outlet_start(void)
{
	int type;
	bool is_socket = !getsockopt(STDERR_FILENO, SOL_SOCKET, SO_TYPE, &type,
				     &(socklen_t){ sizeof(type) });
	int error = is_socket ? 0 : start_relay();

	if (error)
		log_warn("cannot start the log's relay: %s; a stalled log will stall iolensd",
			 strerror(error));
	else
		log_set_outlet(offer);
}

void log_outlet_stop(void)
{
	log_say_lost();
	take_confirmations(LAST_WAIT_MS);
	log_set_outlet(NULL);
	/* One that is stuck is left to its death signal, since waiting for it could take for ever.
	 */
	if (relay && !unwritten_bytes && !kill(relay, SIGKILL))
		waitpid(relay, NULL, 0);
}
