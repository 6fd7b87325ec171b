/* SPDX-License-Identifier: MIT */
/* Whether the waiters are held back by their own quota, by their own load, or by a neighbour. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/answers/why/report.h"
#include "proto/memory.h"

/* Throttled for this much of its waiting, or of the whole time, a cgroup is at its quota. */
#define QUOTA_SHARE_OF_WAIT 0.5
#define QUOTA_SHARE_OF_TIME 0.25

/* A neighbour makes a real part of the load, a real amount, and far more than one who waits. */
#define LOAD_LEAST_SHARE 0.2
#define LOAD_FACTOR 2
#define LEAST_BYTES_A_SECOND (1024.0 * 1024)
#define LEAST_BYTES (2.0 * 1024 * 1024)
#define LEAST_CALLS_A_SECOND 20.0
#define OWN_LOAD_SHARE 0.75
#define VICTIM_LEAST_SHARE 0.05

#define CPU_LEAST_NS_A_SECOND 0.1e9
#define CPU_LEAST_OF_WAITER 0.25
#define CPU_MAIN_WAITER_SHARE 0.25
/* A task that shares a crowded CPU waits for it too. */
#define CPU_CONTENDED_SHARE 0.05

static bool is_at_or_below(const char *cgroup, const char *ancestor)
{
	size_t length = strlen(ancestor);

	return *ancestor == '/' && !strncmp(cgroup, ancestor, length) &&
	       (cgroup[length] == '\0' || cgroup[length] == '/' || length == 1);
}

static struct quota quota_of(const struct finding *finding, const struct waiter *waiter)
{
	const struct breakdown_row *wait =
		breakdown_find(&finding->cgroup_waits, waiter->cgroup, NULL);
	double wait_ns = (double)(wait ? wait->now.sum : waiter->cause_ns[CAUSE_RUNQ]);

	/* The most throttled comes first. */
	for (size_t i = 0; i < finding->throttled.count; i++) {
		const struct breakdown_row *row = &finding->throttled.rows[i];
		double throttled_ns = (double)row->now.sum;

		if (row->now.sum && is_at_or_below(waiter->cgroup, row->labels[0]))
			return (struct quota){
				.cgroup = row->labels[0],
				.throttled_ns = row->now.sum,
				.reached = throttled_ns >= QUOTA_SHARE_OF_WAIT * wait_ns ||
					   throttled_ns >= QUOTA_SHARE_OF_TIME * 1e9 *
								   finding->throttled.covered,
			};
	}
	return (struct quota){ 0 };
}

static void find_quota(struct finding *finding)
{
	uint64_t waited_ns = 0, at_quota_ns = 0;

	for (size_t i = 0; i < finding->waiter_count; i++) {
		struct quota quota = quota_of(finding, &finding->waiters[i]);

		waited_ns += finding->waiters[i].cause_ns[CAUSE_RUNQ];
		if (quota.reached)
			at_quota_ns += finding->waiters[i].cause_ns[CAUSE_RUNQ];
		if (!finding->quota.cgroup || (quota.reached && !finding->quota.reached))
			finding->quota = quota;
	}
	finding->quota.reached &= 2 * at_quota_ns >= waited_ns;
}

static bool is_waiter(const struct waiter *waiter, const char *cgroup, const char *app)
{
	return !strcmp(waiter->cgroup, cgroup) && !strcmp(waiter->app, app);
}

static double share_of_waiting(const struct finding *finding, const struct waiter *waiter)
{
	uint64_t total = 0;

	for (size_t i = 0; i < finding->waiter_count; i++)
		total += finding->waiters[i].cause_ns[finding->cause];
	return (double)waiter->cause_ns[finding->cause] / (double)total;
}

static void name_neighbour(struct finding *finding, struct neighbour neighbour)
{
	for (size_t i = 0; i < finding->neighbour_count; i++)
		if (!strcmp(finding->neighbours[i].cgroup, neighbour.cgroup) &&
		    !strcmp(finding->neighbours[i].app, neighbour.app))
			return;
	if (finding->neighbour_count < MAX_NAMED)
		finding->neighbours[finding->neighbour_count++] = neighbour;
}

static bool is_main_waiter(const struct finding *finding, const char *cgroup, const char *app)
{
	for (size_t i = 0; i < finding->waiter_count; i++)
		if (is_waiter(&finding->waiters[i], cgroup, app))
			return !i || share_of_waiting(finding, &finding->waiters[i]) >=
					     CPU_MAIN_WAITER_SHARE;
	return false;
}

static void name_cpu_users(struct finding *finding, double least_wait_share)
{
	const struct breakdown *users = &finding->cpu_users;
	const struct breakdown_row *own =
		breakdown_find(users, finding->waiters[0].cgroup, finding->waiters[0].app);

	for (size_t i = 0; i < users->count; i++) {
		const struct breakdown_row *user = &users->rows[i];
		const char *cgroup = user->labels[0], *app = user->labels[1];
		const struct breakdown_row *wait = breakdown_find(&finding->cpu_waits, cgroup, app);
		double used_ns = (double)user->now.sum;
		struct neighbour neighbour = { .cgroup = cgroup,
					       .app = app,
					       .load = LOAD_CPU,
					       .amount = user->now.sum,
					       .share = used_ns / (double)breakdown_sum(users) };

		if (!who_may_be_blamed(cgroup, app) ||
		    used_ns < CPU_LEAST_NS_A_SECOND * users->covered)
			continue;
		if (is_main_waiter(finding, cgroup, app)) {
			if (neighbour.share >= OWN_LOAD_SHARE)
				finding->own_load = neighbour;
		} else if ((!own || used_ns >= CPU_LEAST_OF_WAITER * (double)own->now.sum) &&
			   (double)(wait ? wait->now.sum : 0) >= least_wait_share * used_ns) {
			name_neighbour(finding, neighbour);
		}
	}
}

struct loads {
	struct neighbour all[2 * BREAKDOWN_MAX_ROWS];
	size_t count;
	uint64_t total;
};

static void add_loads(struct loads *loads, const struct breakdown *breakdown, enum load kind)
{
	for (size_t i = 0; i < breakdown->count; i++) {
		const struct breakdown_row *row = &breakdown->rows[i];
		uint64_t amount = kind == LOAD_CALLS ? row->now.count : row->now.sum;
		uint32_t fsid = fsid_of_label(row->labels[2]);
		struct neighbour *load = loads->all;

		while (load < loads->all + loads->count &&
		       (load->fsid != fsid || strcmp(load->cgroup, row->labels[0]) != 0 ||
			strcmp(load->app, row->labels[1]) != 0))
			load++;
		if (load == loads->all + loads->count)
			loads->all[loads->count++] = (struct neighbour){ .cgroup = row->labels[0],
									 .app = row->labels[1],
									 .load = kind,
									 .fsid = fsid };
		load->amount += amount;
		loads->total += amount;
	}
}

static uint64_t load_of(const struct loads *loads, const struct waiter *waiter)
{
	uint64_t amount = 0;

	for (size_t i = 0; i < loads->count; i++)
		if (is_waiter(waiter, loads->all[i].cgroup, loads->all[i].app))
			amount += loads->all[i].amount;
	return amount;
}

static bool outweighs_a_waiter(const struct finding *finding, const struct loads *loads,
			       const struct neighbour *load)
{
	for (size_t i = 0; i < finding->waiter_count; i++) {
		const struct waiter *waiter = &finding->waiters[i];

		if (who_is_known(waiter->cgroup, waiter->app) &&
		    !is_waiter(waiter, load->cgroup, load->app) &&
		    (share_of_waiting(finding, waiter) >= VICTIM_LEAST_SHARE ||
		     (double)waiter->cause_ns[finding->cause] >= LEAST_LOST_NS) &&
		    load->amount >= LOAD_FACTOR * load_of(loads, waiter))
			return true;
	}
	return false;
}

static int largest_first(const void *left, const void *right)
{
	const struct neighbour *a = left, *b = right;

	return (a->amount < b->amount) - (a->amount > b->amount);
}

static void name_loaders(struct finding *finding, struct loads *loads, double least_amount)
{
	qsort(loads->all, loads->count, sizeof(*loads->all), largest_first);
	for (size_t i = 0; i < loads->count && loads->all[i].amount; i++) {
		struct neighbour load = loads->all[i];

		load.share = (double)load.amount / (double)loads->total;
		if (load.share < LOAD_LEAST_SHARE || !who_may_be_blamed(load.cgroup, load.app) ||
		    (double)load.amount < least_amount)
			continue;
		if (outweighs_a_waiter(finding, loads, &load))
			name_neighbour(finding, load);
		else if (load.load == LOAD_BYTES && load.share >= OWN_LOAD_SHARE &&
			 is_waiter(&finding->waiters[0], load.cgroup, load.app))
			finding->own_load = load;
	}
}

static double bytes_written(const struct breakdown *disk_sizes)
{
	uint64_t written = 0;

	for (size_t i = 0; i < disk_sizes->count; i++)
		if (!strcmp(disk_sizes->rows[i].labels[1], "write"))
			written += disk_sizes->rows[i].now.sum;
	return (double)written;
}

static double bytes_written_back(const struct breakdown *disk_sizes,
				 const struct breakdown *unbuffered)
{
	return fmax(0, bytes_written(disk_sizes) - (double)breakdown_sum(unbuffered));
}

static bool is_wait_for_storage(enum cause cause)
{
	return cause != CAUSE_OTHER && cause != CAUSE_LOCK && cause != CAUSE_MEMORY &&
	       cause != CAUSE_FUSE;
}

/* Whether buffered writes from before the finding can be what the storage is busy with. */
static bool is_writing_back(const struct finding *finding)
{
	const struct breakdown *sizes = &finding->disk_sizes;

	if (!sizes->measured)
		return is_wait_for_storage(finding->cause);
	double written_back = bytes_written_back(sizes, &finding->unbuffered_writes);
	double left_over = (double)breakdown_sum(&finding->earlier_writes) -
			   bytes_written_back(&finding->earlier_disk_sizes,
					      &finding->earlier_unbuffered_writes);

	return written_back >= LEAST_BYTES_A_SECOND * sizes->covered &&
	       fmin(written_back, left_over) >= LOAD_LEAST_SHARE * bytes_written(sizes);
}

/* On a disk that gets very little done, half of that little is a real amount. */
static double least_bytes(const struct finding *finding, double seconds)
{
	double moved = (double)breakdown_sum(&finding->disk_sizes);

	if (!finding->disk_sizes.measured)
		return LEAST_BYTES_A_SECOND * seconds;
	return fmin(LEAST_BYTES_A_SECOND * seconds, fmax(LEAST_BYTES, moved / 2));
}

static void find_io_neighbours(struct finding *finding)
{
	double seconds = (double)(finding->span.end_ns - finding->span.start_ns) / 1e9;
	struct loads *bytes = xcalloc(1, sizeof(*bytes)), *calls = xcalloc(1, sizeof(*calls));

	add_loads(bytes, &finding->load_bytes, LOAD_BYTES);
	if (is_writing_back(finding))
		add_loads(bytes, &finding->earlier_writes, LOAD_BYTES);
	name_loaders(finding, bytes, least_bytes(finding, seconds));
	/* Beside a waiter that moves most of the data, another's small calls prove nothing. */
	if (!finding->own_load.app) {
		add_loads(calls, &finding->load_calls, LOAD_CALLS);
		name_loaders(finding, calls, LEAST_CALLS_A_SECOND * seconds);
	}
	free(bytes);
	free(calls);
}

/* What is missing may be just what would have cleared someone. */
static bool lacks_evidence(const struct finding *finding)
{
	BUFFER_FOR_EACH (struct breakdown *const, breakdown, &finding->asked)
		if (breakdown_went_wrong(*breakdown))
			return true;
	return false;
}

void blame(struct finding *finding)
{
	/* A frozen filesystem holds up its writers however little anyone else does. */
	if (!finding->waiter_count || lacks_evidence(finding) || finding->cause == CAUSE_FREEZE)
		return;
	find_quota(finding);
	if (finding->cause != CAUSE_RUNQ) {
		find_io_neighbours(finding);
		return;
	}
	if (finding->quota.reached ||
	    !who_is_known(finding->waiters[0].cgroup, finding->waiters[0].app))
		return;
	name_cpu_users(finding, CPU_CONTENDED_SHARE);
	/* One with a higher priority takes the CPU without ever waiting for it. */
	if (!finding->neighbour_count && !finding->own_load.app)
		name_cpu_users(finding, 0);
}
