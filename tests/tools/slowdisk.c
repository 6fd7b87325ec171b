// SPDX-License-Identifier: MIT
/*
 * Serves an image to the kernel's nbd driver, as a disk whose faults can be changed under load.
 * Each line of input has the fields of `struct behaviour`, and is answered with "ok".
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/nbd.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/tools/tool.h"

#define QUEUE_DEPTH 128
#define SECOND 1000000000

struct request {
	struct nbd_reply reply;
	uint32_t command, size;
	uint64_t offset, arrived, number;
};

static struct behaviour {
	double request_ms, mib_ms, flush_ms;
	double hiccup_ms; /* added to each request whose number is a multiple of hiccup_every */
	unsigned int hiccup_every, parallel, reads_fail;
} behaviour = { .hiccup_every = 1 };

static struct request queue[QUEUE_DEPTH];
static uint64_t taken, answered, free_since;
static char *image;
static int kernel;

static void receive(void *into, size_t size)
{
	if (recv(kernel, into, size, MSG_WAITALL) != (ssize_t)size)
		_exit(0);
}

static void take_request(void)
{
	struct request *request = &queue[taken % QUEUE_DEPTH];
	struct nbd_request head;

	receive(&head, sizeof(head));
	*request = (struct request){ .reply.magic = htobe32(NBD_REPLY_MAGIC),
				     .command = be32toh(head.type) & 0xffff,
				     .size = be32toh(head.len),
				     .offset = be64toh(head.from),
				     .arrived = now_ns(),
				     .number = taken++ };
	memcpy(request->reply.handle, head.handle, sizeof(head.handle));
	if (request->command == NBD_CMD_DISC)
		_exit(0);
	if (request->command == NBD_CMD_WRITE)
		receive(image + request->offset, request->size);
}

static uint64_t due(const struct request *request)
{
	double ms = behaviour.request_ms;
	uint64_t start = request->arrived;

	if (request->command == NBD_CMD_FLUSH)
		ms += behaviour.flush_ms;
	else if (request->command != NBD_CMD_TRIM)
		ms += behaviour.mib_ms * request->size / (1 << 20);
	if (request->number % behaviour.hiccup_every == 0)
		ms += behaviour.hiccup_ms;
	if (!behaviour.parallel && free_since > start)
		start = free_since;
	return start + (uint64_t)(ms * 1e6);
}

static void answer(struct request *request)
{
	struct iovec parts[] = { { &request->reply, sizeof(request->reply) },
				 { image + request->offset, 0 } };

	if (request->command == NBD_CMD_READ && behaviour.reads_fail)
		request->reply.error = htobe32(EIO);
	else if (request->command == NBD_CMD_READ)
		parts[1].iov_len = request->size;
	if (sendmsg(kernel, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, 0) < 0)
		err(1, "answering");
	free_since = now_ns();
	answered++;
}

static void take_order(void)
{
	struct behaviour *b = &behaviour;
	char line[200];

	if (!fgets(line, sizeof(line), stdin))
		_exit(0);
	if (sscanf(line, "%lf %lf %lf %lf %u %u %u", &b->request_ms, &b->mib_ms, &b->flush_ms,
		   &b->hiccup_ms, &b->hiccup_every, &b->parallel, &b->reads_fail) != 7 ||
	    !b->hiccup_every)
		errx(2, "not a behaviour: %s", line);
	puts("ok");
	fflush(stdout);
}

static void serve_once(void)
{
	struct pollfd inputs[] = { { kernel, POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };
	struct request *first = &queue[answered % QUEUE_DEPTH];
	uint64_t now = now_ns(), until = answered < taken ? due(first) : now + 3600ULL * SECOND;

	if (until <= now) {
		answer(first);
		return;
	}
	ppoll(inputs, 2, &(struct timespec){ (until - now) / SECOND, (until - now) % SECOND },
	      NULL);
	if (inputs[0].revents)
		take_request();
	if (inputs[1].revents)
		take_order();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: slowdisk IMAGE SOCKET_DESCRIPTOR");
	int fd = open(argv[1], O_RDWR);

	image = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (fd < 0 || image == MAP_FAILED)
		err(1, "%s", argv[1]);
	kernel = (int)parse_number(argv[2]);
	/* A real disk does not wait for a CPU. */
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		err(1, "sched_setscheduler");
	for (;;)
		serve_once();
}
