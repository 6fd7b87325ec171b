// SPDX-License-Identifier: MIT
#include "tests/tools/habits.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/tools/tool.h"

#define PAGE 4096
/* A prime, so that a round visits every block once, and none just after its neighbour. */
#define STRIDE 1009
#define SCAN_US 80000

static long read_block(struct player *p)
{
	return pread(p->target.fd, p->target.buffer, p->target.size, p->target.offset);
}

static long write_block(struct player *p)
{
	return pwrite(p->target.fd, p->target.buffer, p->target.size, p->target.offset);
}

static long by_call(struct player *p, const char *name)
{
	return call_find(name)->make(&p->target);
}

static long write_then(struct player *p, int (*flush)(int fd))
{
	return write_block(p) < 0 ? -1 : flush(p->target.fd);
}

static long start_writeback(struct player *p)
{
	return write_block(p) < 0 ? -1 : sync_file_range(p->target.fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

/* Every other page, so that each is a request of its own. */
static long checkpoint(struct player *p)
{
	for (size_t at = 0; at < p->target.size; at += PAGE)
		if (pwrite(p->target.fd, p->target.buffer, PAGE, 2 * at) < 0)
			return -1;
	return fdatasync(p->target.fd);
}

static long touch(struct player *p, bool writing)
{
	volatile char *block = p->map + p->target.offset;

	for (size_t at = 0; at < p->target.size; at += PAGE)
		if (writing)
			block[at] = 1;
		else
			(void)block[at];
	return 0;
}

static long write_mapped(struct player *p)
{
	touch(p, true);
	return msync(p->map + p->target.offset, p->target.size, MS_SYNC);
}

static const char *new_name(struct player *p)
{
	snprintf(p->target.name, NAME_SIZE, "%d.%zu", gettid(), p->turn);
	return p->target.name;
}

static long open_and_close(int folder, const char *name, int flags)
{
	int fd = openat(folder, name, flags, 0644);

	return fd < 0 ? -1 : close(fd);
}

/* The folders are named THREAD/TURN. */
static long list_folder(struct player *p)
{
	snprintf(p->target.name, NAME_SIZE, "%u/%zu", p->index, p->turn);
	int fd = openat(p->target.fd, p->target.name, O_DIRECTORY);

	if (fd < 0)
		return -1;
	getdents64(fd, p->target.buffer, p->target.size);
	return close(fd);
}

static long compute(struct player *p)
{
	for (uint64_t until = now_ns() + 10000000; now_ns() < until;)
		for (volatile int n = 0; n < 10000; n++)
			;
	return 0;
}

/* As a virus scanner does: from its first turn, each open in the folder waits for its verdict. */
static long vet_opens(struct player *p)
{
	struct fanotify_event_metadata event;

	if (!p->other_fd) {
		p->other_fd = fanotify_init(FAN_CLASS_CONTENT, O_RDONLY);
		if (fanotify_mark(p->other_fd, FAN_MARK_ADD, FAN_OPEN_PERM | FAN_EVENT_ON_CHILD,
				  p->target.fd, NULL))
			err(1, "fanotify_mark");
	}
	if (poll(&(struct pollfd){ p->other_fd, POLLIN, 0 }, 1, 100) < 1)
		return 0;
	if (read(p->other_fd, &event, sizeof(event)) < 0)
		return -1;
	usleep(SCAN_US);
	struct fanotify_response verdict = { event.fd, FAN_ALLOW };

	return write(p->other_fd, &verdict, sizeof(verdict)) < 0 ? -1 : close(event.fd);
}

#define FD (p->target.fd)
#define COLD (NO_READAHEAD | UNCACHED)
#define APPEND (O_WRONLY | O_APPEND)
#define HABITS(X)                                                                                  \
	X(direct_read, O_DIRECT, 0, read_block(p))                                                 \
	X(cold_read, 0, COLD, read_block(p))                                                       \
	X(cached_read, 0, NO_READAHEAD, read_block(p))                                             \
	X(mapped_read, O_RDWR, COLD | MAPPED, touch(p, false))                                     \
	X(mapped_scan, O_RDWR, UNCACHED | MAPPED, touch(p, false))                                 \
	X(mapped_reuse, O_RDWR, NO_READAHEAD | MAPPED, touch(p, false))                            \
	X(sendfile, 0, COLD | SINK, sendfile(p->other_fd, FD, &p->target.offset, p->target.size))  \
	X(aio_read, O_DIRECT, AIO, by_call(p, "aio_read"))                                         \
	X(uring_read, O_DIRECT, RING, by_call(p, "uring_read"))                                    \
	X(direct_write, O_WRONLY | O_DIRECT, 0, write_block(p))                                    \
	X(aio_write, O_WRONLY | O_DIRECT, AIO, by_call(p, "aio_write"))                            \
	X(uring_write, O_WRONLY | O_DIRECT, RING, by_call(p, "uring_write"))                       \
	X(append, APPEND, 0, write_block(p))                                                       \
	X(direct_append, APPEND | O_DIRECT, 0, write_block(p))                                     \
	X(dsync_append, APPEND | O_DSYNC, 0, write_block(p))                                       \
	X(stream, APPEND, 0, start_writeback(p))                                                   \
	X(fsync, APPEND, 0, write_then(p, fsync))                                                  \
	X(fdatasync, APPEND, 0, write_then(p, fdatasync))                                          \
	X(syncfs, APPEND, 0, write_then(p, syncfs))                                                \
	X(msync, O_RDWR, NO_READAHEAD | MAPPED, write_mapped(p))                                   \
	X(checkpoint, O_WRONLY, 0, checkpoint(p))                                                  \
	X(open, 0, 0, open_and_close(AT_FDCWD, p->path, O_RDONLY))                                 \
	X(create, O_DIRECTORY, 0, open_and_close(FD, new_name(p), O_CREAT | O_WRONLY))             \
	X(mkdir, O_DIRECTORY, 0, mkdirat(FD, new_name(p), 0755))                                   \
	X(look_for, O_DIRECTORY, 0, !fstatat(FD, new_name(p), &(struct stat){ 0 }, 0))             \
	X(list_folders, O_DIRECTORY, 0, list_folder(p))                                            \
	X(trim, O_DIRECTORY, 0, ioctl(FD, FITRIM, &(struct fstrim_range){ .len = -1ULL }))         \
	X(vet_opens, O_DIRECTORY, 0, vet_opens(p))                                                 \
	X(use_memory, O_DIRECTORY, ANONYMOUS, touch(p, true))                                      \
	X(compute, O_DIRECTORY, 0, compute(p))

#define AS_ACTION(name, flags, needs, expression)                                                  \
	static long act_##name(struct player *p)                                                   \
	{                                                                                          \
		return expression;                                                                 \
	}
#define AS_HABIT(name, flags, needs, expression) { #name, flags, needs, act_##name },

HABITS(AS_ACTION)
static const struct habit habits[] = { HABITS(AS_HABIT) };

const struct habit *habit_find(const char *name)
{
	for (size_t h = 0; h < sizeof(habits) / sizeof(*habits); h++)
		if (!strcmp(habits[h].name, name))
			return &habits[h];
	errx(2, "no habit '%s'", name);
}

void player_prepare(struct player *p, const struct habit *habit, unsigned int count, size_t extent)
{
	unsigned int needs = habit->needs;

	FD = open(p->path, habit->open_flags);
	if (FD < 0)
		err(1, "%s", p->path);
	p->target.buffer = allocate_pages(p->target.size);
	p->length = extent / count / p->target.size * p->target.size;
	p->first = p->index * p->length;
	if (needs & (MAPPED | ANONYMOUS))
		p->map = mmap(NULL, extent, PROT_READ | PROT_WRITE,
			      needs & MAPPED ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, FD, 0);
	if (p->map)
		madvise(p->map, extent, MADV_NOHUGEPAGE);
	if (needs & NO_READAHEAD) {
		posix_fadvise(FD, 0, 0, POSIX_FADV_RANDOM);
		madvise(p->map, p->map ? extent : 0, MADV_RANDOM);
	}
	if (needs & SINK)
		p->other_fd = open("/dev/null", O_WRONLY);
	if (!p->length || p->map == MAP_FAILED || (needs & AIO && io_setup(1, &p->target.aio)) ||
	    (needs & RING && io_uring_queue_init(1, &p->target.ring, 0)))
		errx(1, "cannot prepare to %s", habit->name);
}

void player_advance(struct player *p, const struct habit *habit)
{
	size_t block = ++p->turn * STRIDE % (p->length / p->target.size);

	p->target.offset = p->first + block * p->target.size;
	if (block || !(habit->needs & UNCACHED))
		return;
	if (p->map)
		madvise(p->map + p->first, p->length, MADV_DONTNEED);
	posix_fadvise(FD, p->first, p->length, POSIX_FADV_DONTNEED);
}
