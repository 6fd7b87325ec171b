// SPDX-License-Identifier: MIT
/* bench_loop WORKLOAD PATH TIMES [THREADS]: prints the median nanoseconds that one operation takes.
 */
#include <err.h>
#include <fcntl.h>
#include <libaio.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/tools/tool.h"

#define ROUNDS 9
#define BLOCK 4096
#define MAX_THREADS 2
#define BATCH 64
#define RECORD 512

struct worker {
	pthread_t thread;
	unsigned int index;
	int fd, reply_fd;
	void *buffer;
	io_context_t aio;
	struct iocb requests[BATCH], *batch[BATCH];
	posix_spawn_file_actions_t output;
	double ns[ROUNDS];
};

static const char *path;
static unsigned long times;
static pthread_barrier_t together;

/* A file of its own for each thread, so that only the tracer can make them contend. */
static void open_cached(struct worker *worker)
{
	char name[4096];

	snprintf(name, sizeof(name), "%s/cached%u", path, worker->index);
	worker->fd = open(name, O_RDWR | O_CREAT | O_NOATIME, 0600);
	if (worker->fd < 0 || pwrite(worker->fd, worker->buffer, BLOCK, 0) != BLOCK)
		err(EXIT_FAILURE, "%s", name);
}

static void open_direct(struct worker *worker)
{
	worker->fd = open(path, O_RDONLY | O_DIRECT | O_NOATIME);
	if (worker->fd < 0)
		err(EXIT_FAILURE, "%s", path);
}

/* All read the same block, so that none is merged into another. */
static void open_batch(struct worker *worker)
{
	open_direct(worker);
	if (io_setup(BATCH, &worker->aio))
		errx(EXIT_FAILURE, "io_setup failed");
	for (int i = 0; i < BATCH; i++) {
		worker->batch[i] = &worker->requests[i];
		io_prep_pread(worker->batch[i], worker->fd, worker->buffer, BLOCK, 0);
	}
}

/* The child shares our CPU, so a round trip is two context switches. */
static void start_echo(struct worker *worker)
{
	int there[2];
	int back[2];
	char byte;

	if (pipe(there) || pipe(back))
		err(EXIT_FAILURE, "pipe");
	if (fork() == 0) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		_exit(EXIT_SUCCESS);
	}
	worker->fd = there[1];
	worker->reply_fd = back[0];
}

static int read_block(struct worker *worker)
{
	return pread(worker->fd, worker->buffer, BLOCK, 0) != BLOCK;
}

static int read_batch(struct worker *worker)
{
	struct io_event done[BATCH];

	return io_submit(worker->aio, BATCH, worker->batch) != BATCH ||
	       io_getevents(worker->aio, BATCH, BATCH, done, NULL) != BATCH;
}

static int touch_no_file(struct worker *worker)
{
	return syscall(SYS_getppid) < 0;
}

static int round_trip(struct worker *worker)
{
	return write(worker->fd, worker->buffer, 1) != 1 ||
	       read(worker->reply_fd, worker->buffer, 1) != 1;
}

/* access() and not stat(), whose getattr the fs collector would time as well. */
static int look_up(struct worker *worker)
{
	return access(path, F_OK);
}

static int get_status(struct worker *worker)
{
	struct stat status;

	return stat("cached0", &status);
}

static void open_log(struct worker *worker)
{
	worker->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
	if (worker->fd < 0)
		err(EXIT_FAILURE, "%s", path);
}

static int commit(struct worker *worker)
{
	return write(worker->fd, worker->buffer, RECORD) != RECORD || fsync(worker->fd);
}

/* Even a static tar looks for /etc/passwd, and any wait for the host's files moves the clock. */
static void leave_the_hosts_files(struct worker *worker)
{
	posix_spawn_file_actions_init(&worker->output);
	worker->fd = open("/dev/null", O_WRONLY);
	if (posix_spawn_file_actions_adddup2(&worker->output, worker->fd, STDOUT_FILENO) ||
	    chroot("."))
		err(EXIT_FAILURE, "chroot");
}

static int archive(struct worker *worker)
{
	char *arguments[] = { "tar", "c", (char *)path, NULL };
	int status;
	pid_t child;

	return posix_spawn(&child, "/busybox", &worker->output, NULL, arguments, environ) ||
	       waitpid(child, &status, 0) != child || status;
}

static const struct workload {
	const char *name;
	void (*prepare)(struct worker *worker);
	int (*once)(struct worker *worker);
	unsigned int operations; /* that once() makes */
} workloads[] = {
	{ "read", open_cached, read_block, 1 },
	{ "direct", open_direct, read_block, 1 },
	{ "batch", open_batch, read_batch, BATCH },
	{ "getppid", NULL, touch_no_file, 1 },
	{ "pipe", start_echo, round_trip, 1 },
	{ "lookup", NULL, look_up, 1 },
	{ "stat", open_cached, get_status, 1 },
	{ "commit", open_log, commit, 1 },
	{ "tar", leave_the_hosts_files, archive, 1 },
	{ 0 },
}, *workload = workloads;

static int ascending(const void *left, const void *right)
{
	double difference = *(const double *)left - *(const double *)right;

	return (difference > 0) - (difference < 0);
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	pin_to_cpu(worker->index);
	worker->buffer = allocate_pages(BLOCK);
	if (workload->prepare)
		workload->prepare(worker);
	for (int round = 0; round < ROUNDS; round++) {
		pthread_barrier_wait(&together);
		uint64_t start = now_ns();

		for (unsigned long i = 0; i < times; i += workload->operations)
			if (workload->once(worker))
				err(EXIT_FAILURE, "%s", workload->name);
		worker->ns[round] = (double)(now_ns() - start) / (double)times;
	}
	qsort(worker->ns, ROUNDS, sizeof(*worker->ns), ascending);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct worker workers[MAX_THREADS];
	unsigned int threads = argc > 4 ? (unsigned int)parse_number(argv[4]) : 1;
	double total = 0;

	while (argc > 3 && workload->name && strcmp(workload->name, argv[1]) != 0)
		workload++;
	if (argc < 4 || !workload->name || !threads || threads > MAX_THREADS)
		errx(EXIT_FAILURE, "usage: bench_loop WORKLOAD PATH TIMES [1|2]");
	path = argv[2];
	times = parse_number(argv[3]);
	pthread_barrier_init(&together, NULL, threads);
	for (unsigned int i = 0; i < threads; i++) {
		workers[i].index = i;
		pthread_create(&workers[i].thread, NULL, work, &workers[i]);
	}
	for (unsigned int i = 0; i < threads; i++) {
		pthread_join(workers[i].thread, NULL);
		total += workers[i].ns[ROUNDS / 2];
	}
	printf("%.1f\n", total / threads);
	return EXIT_SUCCESS;
}
