// SPDX-License-Identifier: MIT
#include "tests/tools/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Calls go by number, since the C library would turn open into openat and fstat into fstatat. */
#define HALVES(t)                                                                                  \
	((struct iovec[]){ { (t)->buffer, (t)->size / 2 },                                         \
			   { (t)->buffer + (t)->size / 2, (t)->size - (t)->size / 2 } })
#define STATUS (&(struct stat){ 0 })
#define STATUS_X (&(struct statx){ 0 })
#define POSITIONAL(call, t, flags) syscall(call, (t)->fd, HALVES(t), 2, (t)->offset, 0L, flags)

static long with_errno(long result)
{
	if (result >= 0)
		return result;
	errno = (int)-result;
	return -1;
}

static long through_aio(struct target *t,
			void (*prepare)(struct iocb *, int, void *, size_t, long long))
{
	struct iocb request, *requests[] = { &request };
	struct io_event event;

	prepare(&request, t->fd, t->buffer, t->size, t->offset);
	int result = io_submit(t->aio, 1, requests);
	if (result == 1)
		result = io_getevents(t->aio, 1, 1, &event, NULL);
	return with_errno(result == 1 ? (long)event.res : result);
}

static long through_ring(struct target *t, int opcode)
{
	struct io_uring_cqe *completion;

	io_uring_prep_rw(opcode, io_uring_get_sqe(&t->ring), t->fd, t->buffer, t->size, t->offset);
	int result = io_uring_submit(&t->ring);
	if (result == 1)
		result = io_uring_wait_cqe(&t->ring, &completion);
	else
		return with_errno(result < 0 ? result : -EIO);
	if (result)
		return with_errno(result);
	result = completion->res;
	io_uring_cqe_seen(&t->ring, completion);
	return with_errno(result);
}

static long open_with_how(struct target *t)
{
	struct open_how how = { .flags = t->open_flags };

	return syscall(SYS_openat2, AT_FDCWD, t->name, &how, sizeof(how));
}

#define CALLS(X)                                                                                   \
	X(read, MOVES_BYTES | USES_POSITION, read(t->fd, t->buffer, t->size))                      \
	X(pread, MOVES_BYTES, pread(t->fd, t->buffer, t->size, t->offset))                         \
	X(readv, MOVES_BYTES | USES_POSITION, readv(t->fd, HALVES(t), 2))                          \
	X(preadv, MOVES_BYTES, POSITIONAL(SYS_preadv, t, 0))                                       \
	X(preadv2, MOVES_BYTES, POSITIONAL(SYS_preadv2, t, 0))                                     \
	X(write, MOVES_BYTES | USES_POSITION, write(t->fd, t->buffer, t->size))                    \
	X(pwrite, MOVES_BYTES, pwrite(t->fd, t->buffer, t->size, t->offset))                       \
	X(writev, MOVES_BYTES | USES_POSITION, writev(t->fd, HALVES(t), 2))                        \
	X(pwritev, MOVES_BYTES, POSITIONAL(SYS_pwritev, t, 0))                                     \
	X(pwritev2, MOVES_BYTES, POSITIONAL(SYS_pwritev2, t, 0))                                   \
	X(pwritev2_dsync, MOVES_BYTES, POSITIONAL(SYS_pwritev2, t, RWF_DSYNC))                     \
	X(openat, RETURNS_FD, syscall(SYS_openat, AT_FDCWD, t->name, t->open_flags))               \
	X(openat2, RETURNS_FD, open_with_how(t))                                                   \
	X(fsync, 0, fsync(t->fd))                                                                  \
	X(fdatasync, 0, fdatasync(t->fd))                                                          \
	X(syncfs, 0, syncfs(t->fd))                                                                \
	X(fstat, 0, syscall(SYS_fstat, t->fd, STATUS))                                             \
	X(fstatat_fd, 0, syscall(SYS_newfstatat, t->fd, "", STATUS, AT_EMPTY_PATH))                \
	X(statx_fd, 0, statx(t->fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, STATUS_X))               \
	X(fstatat, 0, syscall(SYS_newfstatat, AT_FDCWD, t->name, STATUS, 0))                       \
	X(statx, 0, statx(AT_FDCWD, t->name, 0, STATX_BASIC_STATS, STATUS_X))                      \
	X(unlinkat, TAKES_SPARE, unlinkat(AT_FDCWD, t->spare, 0))                                  \
	X(renameat, TAKES_SPARE,                                                                   \
	  syscall(SYS_renameat, AT_FDCWD, t->spare, AT_FDCWD, t->spare_new))                       \
	X(renameat2, TAKES_SPARE,                                                                  \
	  syscall(SYS_renameat2, AT_FDCWD, t->spare, AT_FDCWD, t->spare_new, 0))                   \
	X(aio_read, MOVES_BYTES | USES_AIO, through_aio(t, io_prep_pread))                         \
	X(aio_write, MOVES_BYTES | USES_AIO, through_aio(t, io_prep_pwrite))                       \
	X(uring_read, MOVES_BYTES | USES_RING, through_ring(t, IORING_OP_READ))                    \
	X(uring_write, MOVES_BYTES | USES_RING, through_ring(t, IORING_OP_WRITE))                  \
	ARCH_CALLS(X)

#ifdef __x86_64__
enum {
	READ_32 = 3,
	WRITE_32 = 4,
	LSEEK_32 = 19,
	GETPID_32 = 20,
	FSYNC_32 = 118
};

/* The descriptor is also where a 64-bit call would have it, to catch a number read as one. */
static long call_32(long number, struct target *t, bool with_buffer)
{
	size_t size = with_buffer ? t->size : 0;
	void *low = NULL;
	long result;

	if (size)
		low = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	if (low == MAP_FAILED)
		return -1;
	__asm__ volatile("int $0x80"
			 : "=a"(result)
			 : "a"(number), "b"((long)t->fd), "c"(low), "d"(size), "D"((long)t->fd)
			 : "memory", "r8", "r9", "r10", "r11");
	if (size)
		munmap(low, size);
	return with_errno((int)result);
}

/* As 64-bit numbers, lseek32 is readv and getpid32 is writev. */
#define ARCH_CALLS(X)                                                                              \
	X(open, RETURNS_FD, syscall(SYS_open, t->name, t->open_flags))                             \
	X(creat, RETURNS_FD | TAKES_SPARE, syscall(SYS_creat, t->spare_new, 0644))                 \
	X(stat, 0, syscall(SYS_stat, t->name, STATUS))                                             \
	X(lstat, 0, syscall(SYS_lstat, t->name, STATUS))                                           \
	X(unlink, TAKES_SPARE, syscall(SYS_unlink, t->spare))                                      \
	X(rename, TAKES_SPARE, syscall(SYS_rename, t->spare, t->spare_new))                        \
	X(read32, MOVES_BYTES | USES_POSITION, call_32(READ_32, t, true))                          \
	X(write32, MOVES_BYTES | USES_POSITION, call_32(WRITE_32, t, true))                        \
	X(fsync32, 0, call_32(FSYNC_32, t, false))                                                 \
	X(lseek32, 0, call_32(LSEEK_32, t, false))                                                 \
	X(getpid32, 0, call_32(GETPID_32, t, false))
#else
#define ARCH_CALLS(X)
#endif

#define AS_FUNCTION(name, needs, expression)                                                       \
	static long make_##name(struct target *t)                                                  \
	{                                                                                          \
		return expression;                                                                 \
	}
#define AS_ROW(name, needs, expression) { #name, make_##name, needs },

CALLS(AS_FUNCTION)
static const struct call calls[] = { CALLS(AS_ROW){ 0 } };

const struct call *call_find(const char *name)
{
	for (const struct call *call = calls; call->name; call++)
		if (!strcmp(call->name, name))
			return call;
	fprintf(stderr, "no call '%s'; there are:", name);
	for (const struct call *call = calls; call->name; call++)
		fprintf(stderr, " %s", call->name);
	fputc('\n', stderr);
	exit(2);
}
