// SPDX-License-Identifier: MIT
/*
 * Makes a known number of file calls. It sets its files up, prints "ready" and waits for a line;
 * only then does it take its name and cgroup, so that nothing but the steps is counted under them.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/tools/calls.h"
#include "tests/tools/tool.h"

#define USAGE                                                                                      \
	"usage: workload [OPTION...] FOLDER CALL:COUNT[:SIZE]...\n"                                \
	"Each thread makes each step on its own file. COUNT 0 goes on until input ends.\n"         \
	"  --threads N    pinned to each CPU in turn, unless --unpinned\n"                         \
	"  --name NAME    the process's name\n"                                                    \
	"  --cgroup DIR   a cgroup's folder\n"                                                     \
	"  --file-size N  bytes, written before the start; offsets wrap there\n"                   \
	"  --direct, --sync  open with O_DIRECT, O_SYNC\n"                                         \
	"  --cold         drop the files from the page cache before the start\n"                   \
	"  --pause N      microseconds between calls\n"                                            \
	"  --timings      report each call's duration"

struct step {
	const struct call *call;
	size_t count, size;
	_Atomic uint64_t made, bytes, errors, longest_ns;
	uint64_t *timings; /* count for each thread */
};

struct worker {
	pthread_t thread;
	unsigned int index;
	struct target target;
};

static struct {
	const char *name, *cgroup;
	size_t threads, file_size, pause_us;
	int direct, sync, cold, timings, unpinned;
} options = { .threads = 1, .file_size = 65536 };

static struct step *steps;
static size_t step_count;
static pthread_barrier_t start_line;
static atomic_bool input_ended;

static void name_spare(struct target *target, size_t step, size_t number)
{
	snprintf(target->spare, NAME_SIZE, "%.20s.%u.%u", target->name, (unsigned int)step,
		 (unsigned int)number);
	snprintf(target->spare_new, NAME_SIZE, "%.50s.new", target->spare);
}

static int open_or_exit(const char *name, int flags)
{
	int fd = open(name, flags, 0644);

	if (fd < 0)
		err(1, "%s", name);
	return fd;
}

static void fill_file(const char *name)
{
	static char chunk[65536];
	int fd = open_or_exit(name, O_WRONLY | O_CREAT);

	memset(chunk, 'x', sizeof(chunk));
	for (size_t left = options.file_size; left;) {
		ssize_t written = write(fd, chunk, left < sizeof(chunk) ? left : sizeof(chunk));
		if (written < 0)
			err(1, "filling %s", name);
		left -= written;
	}
	if ((options.cold || options.direct) &&
	    (fsync(fd) || (errno = posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))))
		err(1, "dropping %s from the cache", name);
	close(fd);
}

static void prepare(struct worker *worker)
{
	struct target *target = &worker->target;
	unsigned int needs = 0;
	size_t largest = 0;

	snprintf(target->name, NAME_SIZE, "data.%u", worker->index);
	fill_file(target->name);
	target->open_flags = O_RDWR | (options.direct ? O_DIRECT : 0) | (options.sync ? O_SYNC : 0);
	target->fd = open_or_exit(target->name, target->open_flags);

	for (size_t s = 0; s < step_count; s++) {
		needs |= steps[s].call->needs;
		if (steps[s].size > largest)
			largest = steps[s].size;
		for (size_t n = 0; steps[s].call->needs & TAKES_SPARE && n < steps[s].count; n++) {
			name_spare(target, s, n);
			close(open_or_exit(target->spare, O_WRONLY | O_CREAT));
		}
	}
	target->buffer = allocate_pages(largest);
	if (needs & USES_AIO && (errno = -io_setup(1, &target->aio)))
		err(1, "io_setup");
	if (needs & USES_RING && (errno = -io_uring_queue_init(1, &target->ring, 0)))
		err(1, "io_uring_setup");
}

static void make_one_call(struct worker *worker, struct step *step, size_t number)
{
	struct target *target = &worker->target;
	unsigned int needs = step->call->needs;

	if (options.file_size && target->offset + step->size > options.file_size)
		target->offset = 0;
	if (needs & USES_POSITION)
		lseek(target->fd, target->offset, SEEK_SET);
	if (needs & TAKES_SPARE)
		name_spare(target, step - steps, number);

	uint64_t start = now_ns();
	long result = step->call->make(target);
	uint64_t took = now_ns() - start;

	step->made++;
	for (uint64_t longest = step->longest_ns; took > longest;)
		if (atomic_compare_exchange_weak(&step->longest_ns, &longest, took))
			break;
	if (step->timings)
		step->timings[worker->index * step->count + number] = took;
	if (result < 0) {
		step->errors++;
	} else if (needs & MOVES_BYTES) {
		step->bytes += result;
		target->offset += result;
	} else if (needs & RETURNS_FD) {
		close((int)result);
	}
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	/* A thread's own name must not show as the app. */
	prctl(PR_SET_NAME, "worker-thread");
	if (!options.unpinned)
		pin_to_cpu(worker->index);
	pthread_barrier_wait(&start_line);
	for (struct step *step = steps; step < steps + step_count; step++) {
		worker->target.size = step->size;
		for (size_t n = 0; step->count ? n < step->count : !input_ended; n++) {
			make_one_call(worker, step, n);
			if (options.pause_us)
				usleep(options.pause_us);
		}
	}
	return NULL;
}

static void parse_step(struct step *step, char *text)
{
	step->call = call_find(strsep(&text, ":"));
	if (!text)
		errx(2, USAGE);
	step->count = parse_number(strsep(&text, ":"));
	step->size = text ? parse_number(text) : 4096;
	if (options.timings && step->count)
		step->timings = allocate_pages(options.threads * step->count * sizeof(uint64_t));
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option known[] = {
		{ "threads", required_argument, NULL, 't' },
		{ "name", required_argument, NULL, 'n' },
		{ "cgroup", required_argument, NULL, 'c' },
		{ "file-size", required_argument, NULL, 'f' },
		{ "pause", required_argument, NULL, 'p' },
		{ "direct", no_argument, &options.direct, 1 },
		{ "sync", no_argument, &options.sync, 1 },
		{ "cold", no_argument, &options.cold, 1 },
		{ "timings", no_argument, &options.timings, 1 },
		{ "unpinned", no_argument, &options.unpinned, 1 },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
		if (option == 't')
			options.threads = parse_number(optarg);
		else if (option == 'n')
			options.name = optarg;
		else if (option == 'c')
			options.cgroup = optarg;
		else if (option == 'f')
			options.file_size = parse_number(optarg);
		else if (option == 'p')
			options.pause_us = parse_number(optarg);
		else if (option)
			errx(2, USAGE);
	}
	if (argc - optind < 2 || !options.threads)
		errx(2, USAGE);
	if (chdir(argv[optind]))
		err(1, "%s", argv[optind]);
	step_count = argc - optind - 1;
	steps = allocate_pages(step_count * sizeof(*steps));
	for (size_t s = 0; s < step_count; s++)
		parse_step(&steps[s], argv[optind + 1 + s]);
}

static void report(const struct step *step)
{
	printf("{\"call\":\"%s\",\"count\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"errors\":%" PRIu64
	       ",\"longest\":%" PRIu64 ",\"timings\":[",
	       step->call->name, step->made, step->bytes, step->errors, step->longest_ns);
	for (size_t n = 0; step->timings && n < step->made; n++)
		printf("%s%" PRIu64, n ? "," : "", step->timings[n]);
	puts("]}");
}

int main(int argc, char **argv)
{
	parse_arguments(argc, argv);
	struct worker *workers = allocate_pages(options.threads * sizeof(*workers));
	for (unsigned int w = 0; w < options.threads; w++) {
		workers[w].index = w;
		prepare(&workers[w]);
	}

	wait_for_go();
	if (options.cgroup)
		join_cgroup(options.cgroup);
	if (options.name)
		prctl(PR_SET_NAME, options.name);
	pthread_barrier_init(&start_line, NULL, options.threads);
	for (size_t w = 0; w < options.threads; w++)
		if ((errno = pthread_create(&workers[w].thread, NULL, work, &workers[w])))
			err(1, "starting a thread");
	wait_for_end_of_input();
	input_ended = true;
	for (size_t w = 0; w < options.threads; w++)
		pthread_join(workers[w].thread, NULL);
	for (size_t s = 0; s < step_count; s++)
		report(&steps[s]);
	return 0;
}
