// SPDX-License-Identifier: MIT
#include "daemon/answers/watch/gate.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/why/sources.h"
#include "daemon/recording/store/peek.h"
#include "proto/memory.h"

/* A series is passed over in a tick in which it stays under either. */
#define LEAST_LONGEST_NS (NS_PER_MS / 2)
#define LEAST_SUM_NS (5 * NS_PER_MS)

#define BUSY_NS 250e6
/* Of the time beyond this many times the usual, with that of earlier ticks fading. */
#define USUAL_FACTOR 2
#define RISEN_NS 100e6
#define URGENT_NS 500e6
#define FADING 0.9

/* The usual is near the top of what a series does, so that its ordinary peaks raise no alarm. */
#define RISE_RATE (1.0 / 16)
#define FALL_RATE (1.0 / 256)
#define FORGET_TICKS 1024
#define MOST_HABITS 4096

struct habit {
	struct hash_node node;
	uint64_t tick; /* the last in which it was not passed over */
	double sum_ns, mean_ns, excess_ns;
};

struct reading {
	struct gate *gate;
	bool learns;
};

/* Two series with one hash share a habit, which at worst delays a look. NULL when full. */
static struct habit *habit_of(struct gate *gate, uint32_t hash)
{
	for (struct hash_node *node = hash_chain(&gate->by_series, hash); node; node = node->next)
		if (node->hash == hash)
			return (struct habit *)node;
	if (gate->by_series.count == MOST_HABITS)
		return NULL;

	struct habit *habit = xcalloc(1, sizeof(*habit));

	*habit = (struct habit){ .node.hash = hash, .tick = gate->tick };
	hash_insert(&gate->by_series, &habit->node);
	*BUFFER_PUSH(&gate->habits, struct habit *) = habit;
	return habit;
}

static void forget_habits(struct gate *gate, uint64_t before_tick)
{
	struct habit **kept = BUFFER_ITEMS(&gate->habits, struct habit *);
	size_t count = 0;

	BUFFER_FOR_EACH (struct habit *, habit, &gate->habits) {
		if ((*habit)->tick >= before_tick) {
			kept[count++] = *habit;
			continue;
		}
		hash_remove(&gate->by_series, &(*habit)->node);
		free(*habit);
	}
	gate->habits.length = count * sizeof(struct habit *);
}

static void raise_alarm(struct gate *gate, enum alarm alarm)
{
	gate->alarm = MAX(gate->alarm, alarm);
}

static void learn(double *usual, double value)
{
	*usual += (value - *usual) * (value > *usual ? RISE_RATE : FALL_RATE);
}

static void weigh(const struct reading *reading, uint32_t hash, double sum_ns, double count)
{
	struct gate *gate = reading->gate;
	struct habit *habit = habit_of(gate, hash);

	gate->busy_ns += sum_ns;
	if (gate->busy_ns >= BUSY_NS)
		raise_alarm(gate, ALARM_BUSY);
	if (!habit)
		return;
	if (gate->tick > habit->tick + 1) {
		double idle_ticks = (double)(gate->tick - habit->tick - 1);

		habit->sum_ns *= pow(1 - FALL_RATE, idle_ticks);
		habit->excess_ns *= pow(FADING, idle_ticks);
	}
	/* One that waits for each call shows in the mean alone; a crowd, in the sum alone. */
	double excess_ns = sum_ns - USUAL_FACTOR * fmin(habit->sum_ns, count * habit->mean_ns);

	habit->tick = gate->tick;
	habit->excess_ns = fmax(0, habit->excess_ns * FADING + excess_ns);
	if (habit->excess_ns >= RISEN_NS)
		raise_alarm(gate, habit->excess_ns >= URGENT_NS ? ALARM_URGENT : ALARM_RISEN);
	if (reading->learns) {
		learn(&habit->sum_ns, sum_ns);
		learn(&habit->mean_ns, sum_ns / count);
	}
}

static void take_times(const struct peeked *sample, void *context)
{
	if (sample->count && sample->sum >= LEAST_SUM_NS && sample->ceiling > LEAST_LONGEST_NS)
		weigh(context, sample->hash, (double)sample->sum, (double)sample->count);
}

static void take_failures(const struct peeked *sample, void *context)
{
	const char *error = peeked_label(sample, "error");

	if (!error || is_storage_error(error))
		weigh(context, sample->hash, URGENT_NS * (double)sample->sum, (double)sample->sum);
}

static void take_oldest_request(const struct peeked *sample, void *context)
{
	if (sample->sum >= HUNG_NS)
		raise_alarm(((struct reading *)context)->gate, ALARM_URGENT);
}

void gate_tick(struct gate *gate, const struct recording *recording, bool learns)
{
	static peek_visitor *const takers[] = { [MEASURE_TIMES] = take_times,
						[MEASURE_FAILURES] = take_failures,
						[MEASURE_AGE] = take_oldest_request };
	struct reading reading = { gate, learns };

	if (++gate->tick % FORGET_TICKS == 0)
		forget_habits(gate, gate->tick - FORGET_TICKS);
	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		if (id != SOURCE_BARE_WAITS) /* its metric is that of SOURCE_WAITS */
			peek_last_tick(recording->store, sources[id].metric,
				       takers[sources[id].measure], &reading);
	if (recording->stuck_calls.now_count)
		raise_alarm(gate, ALARM_URGENT);
}

void gate_reset(struct gate *gate)
{
	gate->alarm = ALARM_NONE;
	gate->busy_ns = 0;
}

void gate_release(struct gate *gate)
{
	forget_habits(gate, UINT64_MAX);
	buffer_release(&gate->habits);
	hash_release(&gate->by_series);
}
