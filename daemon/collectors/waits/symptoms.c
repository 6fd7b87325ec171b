// SPDX-License-Identifier: MIT
#include "daemon/collectors/waits/symptoms.h"

#include <stdlib.h>

#include "daemon/recording/store/peek.h"
#include "proto/buffer.h"
#include "proto/memory.h"

/* Of one cgroup in a tick. */
#define NOTABLE_NS (10 * NS_PER_MS)
/* No limit holds back requests that take less, however many there are. */
#define NOTABLE_ASYNC_MEAN_NS NS_PER_MS

/* The samples that show a symptom: those of a metric, or those in which a label has a value. */
static const struct sign {
	enum symptom symptom;
	const struct metric *metric;
	const char *label, *value;
	uint64_t least_mean_ns;
} signs[] = {
	{ SYMPTOM_IO_HELD, &fs_time_metric, .label = "cause", .value = "throttle" },
	{ SYMPTOM_IO_HELD, &fs_other_time_metric, .label = "cause", .value = "throttle" },
	{ SYMPTOM_IO_HELD, &wait_latency_metric, .label = "cause", .value = "throttle" },
	{ SYMPTOM_IO_HELD, &fs_async_metric, .least_mean_ns = NOTABLE_ASYNC_MEAN_NS },
	{ SYMPTOM_DIRTY, &fs_time_metric, .label = "cause", .value = "dirty" },
	{ SYMPTOM_DIRTY, &fs_other_time_metric, .label = "cause", .value = "dirty" },
	{ SYMPTOM_DIRTY, &wait_latency_metric, .label = "cause", .value = "dirty" },
	{ SYMPTOM_CPU_QUOTA, .metric = &cpu_throttled_metric },
	{ SYMPTOM_MEMORY_MAX, &memory_limit_hits_metric, .label = "limit", .value = "max" },
	{ SYMPTOM_MEMORY_HIGH, &memory_limit_hits_metric, .label = "limit", .value = "high" },
	{ SYMPTOM_RAID, &block_requests_metric, .label = "origin", .value = "raid" },
	{ SYMPTOM_SWAP, &block_requests_metric, .label = "origin", .value = "swap" },
};

struct share {
	const char *name;
	uint64_t amount;
};

struct tally {
	struct sign sign;
	const char *by;       /* one of the metric's own labels; NULL: the cgroup */
	struct buffer shares; /* in which a name may come several times */
};

static void add_share(struct tally *tally, const char *name, uint64_t amount)
{
	*BUFFER_PUSH(&tally->shares, struct share) = (struct share){ name ? name : "", amount };
}

static void take_sample(const struct peeked *sample, void *context)
{
	struct tally *tally = context;
	const struct sign *sign = &tally->sign;

	if ((sign->label && !same_text(peeked_label(sample, sign->label), sign->value)) ||
	    sample->sum < sample->count * sign->least_mean_ns)
		return;
	add_share(tally, tally->by ? peeked_label(sample, tally->by) : sample->key.cgroup,
		  sample->sum);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct share *)a)->name, ((const struct share *)b)->name);
}

static int most_first(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return (a->amount < b->amount) - (a->amount > b->amount);
}

/* Releases the tally. */
static struct leaders leaders_of(struct tally *tally, uint64_t least)
{
	struct share *shares = BUFFER_ITEMS(&tally->shares, struct share);
	size_t count = BUFFER_COUNT(&tally->shares, struct share), names = 1;
	struct leaders leaders = { 0 };

	if (!count)
		return leaders;
	qsort(shares, count, sizeof(*shares), by_name);
	for (size_t i = 1; i < count; i++)
		if (by_name(&shares[names - 1], &shares[i]) == 0)
			shares[names - 1].amount += shares[i].amount;
		else
			shares[names++] = shares[i];
	qsort(shares, names, sizeof(*shares), most_first);
	for (size_t i = 0; i < names && i < SYMPTOM_MOST_NAMES && shares[i].amount >= least; i++)
		leaders.names[leaders.count++] = shares[i].name;
	buffer_release(&tally->shares);
	return leaders;
}

/* A call's time is recorded only when it ends, so those that have not are asked too. */
static bool stuck_call_shows(const struct call_record *stuck, enum symptom symptom)
{
	if (symptom == SYMPTOM_IO_HELD)
		return stuck->waiting == CAUSE_THROTTLE || stuck->call.kind == KIND_ASYNC;
	return symptom == SYMPTOM_STUCK ||
	       (symptom == SYMPTOM_DIRTY && stuck->waiting == CAUSE_DIRTY);
}

struct leaders symptom_sufferers(const struct recording *recording, enum symptom symptom)
{
	const struct stuck_list *stuck = &recording->stuck_calls;
	struct tally tally = { 0 };
	uint64_t least = 1;

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		if (signs[i].symptom != symptom)
			continue;
		tally.sign = signs[i];
		least = signs[i].metric->unit == UNIT_NS ? NOTABLE_NS : 1;
		peek_open_tick(recording->store, signs[i].metric, take_sample, &tally);
	}
	for (size_t i = 0; i < stuck->now_count; i++)
		if (stuck_call_shows(stuck->now[i], symptom))
			add_share(&tally, stuck->now[i]->call.cgroup, NS_PER_SECOND);
	return leaders_of(&tally, least);
}

static struct leaders busiest(const struct recording *recording, const char *by)
{
	struct tally tally = { .by = by };

	peek_open_tick(recording->store, &block_requests_metric, take_sample, &tally);
	return leaders_of(&tally, 1);
}

struct leaders busiest_cgroups(const struct recording *recording)
{
	return busiest(recording, NULL);
}

struct leaders busiest_disks(const struct recording *recording)
{
	return busiest(recording, "disk");
}
