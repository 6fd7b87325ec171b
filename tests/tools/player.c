// SPDX-License-Identifier: MIT
/*
 * A program of a scene: repeats one habit at a steady pace, from a line on standard input until
 * that ends. Then it prints, for each slot of time in which turns began, the slot's start, how many
 * there were, how many failed, and the nanoseconds that they took.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/tools/habits.h"
#include "tests/tools/tool.h"

#define SLOT_NS 250000000ULL
#define SLOTS 2400
#define MOST_THREADS 32

static struct {
	_Atomic uint64_t turns, failures, ns;
} slots[SLOTS];

static const struct habit *habit;
static uint64_t period_ns, began;
static pthread_barrier_t start_line;
static atomic_bool input_ended;

static void *play(void *player)
{
	pthread_barrier_wait(&start_line);
	while (!input_ended) {
		player_advance(player, habit);

		uint64_t start = now_ns(), slot = (start - began) / SLOT_NS;
		bool failed = habit->act(player) < 0;
		uint64_t took = now_ns() - start;

		if (slot >= SLOTS)
			errx(1, "the scene is too long");
		slots[slot].turns++;
		slots[slot].failures += failed;
		slots[slot].ns += took;
		if (took < period_ns)
			usleep((period_ns - took) / 1000);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static struct player players[MOST_THREADS];
	pthread_t threads[MOST_THREADS];

	if (argc != 9 || parse_number(argv[8]) > MOST_THREADS)
		errx(2,
		     "usage: player NAME CGROUP_FOLDER HABIT PATH SIZE EXTENT PERIOD_MS THREADS");
	unsigned int count = parse_number(argv[8]);

	join_cgroup(argv[2]);
	prctl(PR_SET_NAME, argv[1]);
	/* One huge page in a stack is more than the scenes' memory limits allow. */
	prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L);
	habit = habit_find(argv[3]);
	period_ns = parse_number(argv[7]) * 1000000;
	pthread_barrier_init(&start_line, NULL, count + 1);
	for (unsigned int t = 0; t < count; t++) {
		players[t] = (struct player){ .path = argv[4],
					      .index = t,
					      .target.size = parse_number(argv[5]) };
		player_prepare(&players[t], habit, count, parse_number(argv[6]));
		if ((errno = pthread_create(&threads[t], NULL, play, &players[t])))
			err(1, "starting a thread");
	}
	wait_for_go();
	began = now_ns();
	pthread_barrier_wait(&start_line);
	wait_for_end_of_input();
	input_ended = true;
	for (unsigned int t = 0; t < count; t++)
		pthread_join(threads[t], NULL);
	for (uint64_t s = 0; s < SLOTS; s++)
		if (slots[s].turns)
			printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
			       (uint64_t)(began + s * SLOT_NS), slots[s].turns, slots[s].failures,
			       slots[s].ns);
	return 0;
}
