// SPDX-License-Identifier: MIT
/* requests NAME SCENE FILE COUNT: known asynchronous requests, COUNT of each kind, as app NAME. */
#include <err.h>
#include <fcntl.h>
#include <libaio.h>
#include <liburing.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/tools/tool.h"

#define BLOCK 4096
#define STRIDE 32768L
#define MOST 32

static const char *path;
static unsigned int count;
static char *buffer;
static struct io_uring ring;
static io_context_t aio;

static void expect(long result, long wanted, const char *what)
{
	if (result != wanted)
		errx(1, "%s gave %ld, not %ld", what, result, wanted);
}

/* Without readahead, so that each block is fetched by its own read. */
static int open_file(int flags)
{
	int fd = open(path, flags);

	if (fd < 0 || posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM))
		err(1, "%s", path);
	return fd;
}

static void say_ready_and_wait(void)
{
	puts("ready");
	fflush(stdout);
	wait_for_end_of_input();
}

static struct io_uring_sqe *ring_prepare(int opcode, int fd, unsigned int index, unsigned int flags)
{
	struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
	bool moves_data = opcode != IORING_OP_FSYNC;

	io_uring_prep_rw(opcode, entry, fd, moves_data ? buffer : NULL, moves_data ? BLOCK : 0,
			 index * STRIDE);
	io_uring_sqe_set_flags(entry, flags);
	return entry;
}

static void ring_finish(unsigned int requests, int result)
{
	expect(io_uring_submit(&ring), requests, "io_uring_submit");
	for (struct io_uring_cqe *completion; requests--; io_uring_cqe_seen(&ring, completion)) {
		expect(io_uring_wait_cqe(&ring, &completion), 0, "io_uring_wait_cqe");
		expect(completion->res, result, "a request");
	}
}

static void ring_one(int opcode, int fd, unsigned int index, unsigned int flags)
{
	ring_prepare(opcode, fd, index, flags);
	ring_finish(1, opcode == IORING_OP_FSYNC ? 0 : BLOCK);
}

/* Each uncached read goes in one batch with a cached one. A registered file is read too. */
static void play_ring(void)
{
	int fd = open_file(O_RDWR), synced = open_file(O_RDWR | O_DSYNC);

	expect(io_uring_register_files(&ring, &fd, 1), 0, "io_uring_register_files");
	expect(pread(fd, buffer, BLOCK, 0), BLOCK, "pread");
	expect(mlock(mmap(NULL, BLOCK, PROT_READ, MAP_SHARED, fd, 0), BLOCK), 0, "mlock");
	for (unsigned int i = 1; i <= count; i++) {
		ring_prepare(IORING_OP_READ, fd, 0, 0);
		ring_prepare(IORING_OP_READ, fd, i, 0);
		ring_finish(2, BLOCK);
		ring_one(IORING_OP_READ, 0, 0, IOSQE_FIXED_FILE);
		ring_one(IORING_OP_WRITE, fd, i, 0);
		ring_one(IORING_OP_WRITE, synced, i, 0);
		ring_one(IORING_OP_FSYNC, fd, 0, 0);
	}
}

static void play_ring_direct(void)
{
	int fd = open_file(O_RDONLY | O_DIRECT);

	for (unsigned int i = 0; i < count; i++)
		ring_prepare(IORING_OP_READ, fd, i, 0);
	ring_finish(count, BLOCK);
}

/* Some requests on what is no file complete, and others stay pending. */
static void play_idle(void)
{
	struct __kernel_timespec hour = { .tv_sec = 3600 };
	int ends[2], sockets[2];

	if (pipe(ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
		err(1, "making a pipe and sockets");
	expect(io_uring_register_files(&ring, sockets, 1), 0, "io_uring_register_files");
	for (unsigned int i = 0; i < count; i++) {
		ring_one(IORING_OP_WRITE, ends[1], 0, 0);
		ring_one(IORING_OP_READ, ends[0], 0, 0);
		ring_one(IORING_OP_WRITE, sockets[1], 0, 0);
		ring_one(IORING_OP_READ, 0, 0, IOSQE_FIXED_FILE);
	}
	ring_prepare(IORING_OP_READ, 0, 0, IOSQE_FIXED_FILE);
	io_uring_prep_timeout(io_uring_get_sqe(&ring), &hour, 0, 0);
	/* A read of the file, which waits its turn behind one of the pipe. */
	ring_prepare(IORING_OP_READ, ends[0], 0, IOSQE_IO_LINK);
	ring_prepare(IORING_OP_READ, open_file(O_RDONLY), 0, 0);
	expect(io_uring_submit(&ring), 4, "io_uring_submit");
	say_ready_and_wait();
}

static void submit_unreaped(unsigned int flags)
{
	int fd = open_file(O_RDONLY);

	expect(pread(fd, buffer, BLOCK, 0), BLOCK, "pread");
	for (unsigned int i = 0; i < count; i++) {
		ring_prepare(IORING_OP_READ, fd, 0, flags);
		expect(io_uring_submit(&ring), 1, "io_uring_submit");
	}
	say_ready_and_wait();
}

static void play_silent(void)
{
	submit_unreaped(IOSQE_CQE_SKIP_SUCCESS);
}

/* The new ring has room for 8 completions. */
static void play_overflow(void)
{
	expect(io_uring_queue_init(4, &ring, 0), 0, "io_uring_queue_init");
	submit_unreaped(0);
}

static int aio_send(int opcode, int fd, unsigned int index)
{
	struct iocb request = { .aio_lio_opcode = (short)opcode, .aio_fildes = fd };

	if (opcode != IO_CMD_FSYNC)
		request.u.c = (struct io_iocb_common){ .buf = buffer,
						       .nbytes = BLOCK,
						       .offset = index * STRIDE };
	return io_submit(aio, 1, &(struct iocb *){ &request });
}

static void aio_finish(long result)
{
	struct io_event event;

	expect(io_getevents(aio, 1, 1, &event, NULL), 1, "io_getevents");
	expect((long)event.res, result, "a request");
}

static void aio_one(int opcode, int fd, unsigned int index)
{
	expect(aio_send(opcode, fd, index), 1, "io_submit");
	aio_finish(opcode == IO_CMD_FSYNC ? 0 : BLOCK);
}

static void play_aio(void)
{
	int fd = open_file(O_RDWR), synced = open_file(O_WRONLY | O_DSYNC);

	for (unsigned int i = 0; i < count; i++) {
		aio_one(IO_CMD_PREAD, fd, i);
		aio_one(IO_CMD_PREAD, fd, i);
		expect(aio_send(IO_CMD_PREAD, synced, i), -EBADF, "a read of a write-only file");
		aio_one(IO_CMD_PWRITE, fd, i);
		aio_one(IO_CMD_PWRITE, synced, i);
		aio_one(IO_CMD_FSYNC, fd, 0);
	}
}

static void play_aio_direct(void)
{
	int fd = open_file(O_RDONLY | O_DIRECT);

	for (unsigned int i = 0; i < count; i++)
		expect(aio_send(IO_CMD_PREAD, fd, i), 1, "io_submit");
	for (unsigned int i = 0; i < count; i++)
		aio_finish(BLOCK);
}

/* For an empty file on a filesystem that is full. */
static void play_no_room(void)
{
	int fd = open_file(O_WRONLY | O_DIRECT);

	for (unsigned int i = 0; i < count; i++) {
		ring_prepare(IORING_OP_WRITE, fd, i, 0);
		ring_finish(1, -ENOSPC);
		expect(aio_send(IO_CMD_PWRITE, fd, i), 1, "io_submit");
		aio_finish(-ENOSPC);
	}
}

static const struct scene {
	const char *name;
	void (*play)(void);
} scenes[] = {
	{ "ring", play_ring },
	{ "ring_direct", play_ring_direct },
	{ "idle", play_idle },
	{ "silent", play_silent },
	{ "overflow", play_overflow },
	{ "aio", play_aio },
	{ "aio_direct", play_aio_direct },
	{ "no_room", play_no_room },
	{ 0 },
};

int main(int argc, char **argv)
{
	const struct scene *scene = scenes;

	while (argc == 5 && scene->name && strcmp(scene->name, argv[2]) != 0)
		scene++;
	if (argc != 5 || !scene->name || parse_number(argv[4]) >= MOST)
		errx(2, "usage: requests NAME SCENE FILE COUNT, with a count below %d", MOST);
	prctl(PR_SET_NAME, argv[1]);
	path = argv[3];
	count = (unsigned int)parse_number(argv[4]);
	buffer = allocate_pages(BLOCK);
	expect(io_uring_queue_init(MOST, &ring, 0), 0, "io_uring_queue_init");
	expect(io_setup(MOST, &aio), 0, "io_setup");
	scene->play();
	return 0;
}
