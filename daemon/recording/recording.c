// SPDX-License-Identifier: MIT
#include "daemon/recording/recording.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/recording/fair_share.h"
#include "daemon/recording/store/hash.h"
#include "daemon/recording/store/history.h"
#include "proto/memory.h"

/* About 10,000 calls. */
#define SLOW_CALLS_BYTES (4 << 20)
#define STUCK_CALLS_BYTES (1 << 20)
#define HISTORY_NS (NS_PER_SECOND * 25 * 3600)
/* A past filesystem's running totals cannot be trimmed, so their number must fit the budget. */
#define BUDGET_PER_PAST_FILESYSTEM (16 * 1024ULL)
/* Each has a twin in the split, even with no name left. These get a quarter of the split's room. */
#define BUDGET_PER_PAST_SERIES (3 * 1024ULL)

struct recording *recording_new(uint64_t start_ns, uint64_t budget_bytes)
{
	struct recording *recording = xcalloc(1, sizeof(*recording));

	recording->origin.start_ns = recording->last_tick_ns = start_ns;
	recording->catalogue = built_in_catalogue;
	recording->store = store_new(start_ns, budget_bytes);
	recording->slow_calls.budget_bytes = SLOW_CALLS_BYTES;
	recording->stuck_calls.ended.budget_bytes = STUCK_CALLS_BYTES;
	return recording;
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	store_free(recording->store);
	call_log_clear(&recording->slow_calls);
	stuck_list_clear(&recording->stuck_calls);
	for (enum usage_of of = 0; of < USAGE_OF_COUNT; of++)
		usage_history_release(&recording->usage[of]);
	board_clear(&recording->findings);
	mount_log_clear(&recording->mount_log);
	filesystems_release(&recording->filesystems);
	disks_release(&recording->disks);
	pods_release(&recording->pods);
	coverage_log_release(&recording->coverage);
	buffer_release(&recording->losses.all);
	free(recording);
}

void recording_begin(struct recording *recording, uint64_t now_ns)
{
	store_commit(recording->store, now_ns, 0);
	recording->origin.start_ns = recording->last_tick_ns = now_ns;
}

static void tell(const struct recording *recording, enum news news)
{
	if (recording->on_news)
		recording->on_news(news);
}

void recording_add_slow_call(struct recording *recording, const struct call_record *call)
{
	call_log_add(&recording->slow_calls, call);
	tell(recording, NEWS_OF_SLOW_CALL);
}

void recording_add_mount_event(struct recording *recording, const struct filesystem *fs,
			       const char *point, bool mounted, uint64_t now_ns)
{
	mount_log_add(&recording->mount_log, fs, point, mounted, now_ns);
	tell(recording, NEWS_OF_MOUNT);
}

static void count_stuck(struct store *store, const struct metric *count, const struct metric *age,
			const char *label, const struct stuck_call *stuck, uint64_t seen_ns)
{
	struct series_key key = { count, stuck->call.fsid, .labels = { label } };

	store_set_gauge(store, &key, 1);
	key.metric = age;
	store_set_gauge(store, &key, stuck_call_age(stuck, seen_ns));
}

static bool is_measured_now(const struct recording *recording, const struct metric *metric)
{
	return coverage_sees_any(
		coverage_of_collector(recording, metric->collector, period_present()));
}

void recording_set_stuck(struct recording *recording, const struct stuck_call *calls, size_t count,
			 bool truncated, uint64_t seen_ns)
{
	bool counts_calls = count && is_measured_now(recording, &fs_stuck_metric);
	bool counts_waits = count && is_measured_now(recording, &wait_stuck_metric);

	stuck_list_update_parts(&recording->stuck_calls, STUCK_TASKS, calls, count, truncated,
				seen_ns);
	for (size_t i = 0; i < count; i++) {
		const struct stuck_call *stuck = &calls[i];

		if (counts_calls && stuck->call.fsid && stuck->call.op < OP_COUNT)
			count_stuck(recording->store, &fs_stuck_metric, &fs_stuck_age_metric,
				    fs_op_names[stuck->call.op], stuck, seen_ns);
		if (counts_waits && (!stuck->call.fsid || stuck->call.kind == KIND_WAIT))
			count_stuck(recording->store, &wait_stuck_metric, &wait_stuck_age_metric,
				    cause_names[stuck->waiting], stuck, seen_ns);
	}
}

void recording_set_stuck_requests(struct recording *recording, const struct stuck_call *requests,
				  size_t count, bool truncated, uint64_t seen_ns)
{
	stuck_list_update_parts(&recording->stuck_calls, STUCK_REQUESTS, requests, count, truncated,
				seen_ns);
}

static void forget(struct recording *recording, struct filesystem *fs)
{
	store_forget_filesystem(recording->store, fs->fsid);
	filesystem_remove(&recording->filesystems, fs);
}

static void weigh_filesystems(struct recording *recording)
{
	const struct store *store = recording->store;
	struct segment_pair running = store->running.segments;

	if (!running.totals || recording->weighed_second == store->running.end)
		return;
	recording->weighed_second = store->running.end;
	FOR_EACH_FILESYSTEM (fs, &recording->filesystems)
		fs->split_series = 0;

	struct segment_reader reader = segment_read(running, running.totals);

	for (struct entry entry; segment_next(&reader, &entry);) {
		const struct series *series = series_by_id(&store->series, entry.series_id);
		struct filesystem *fs =
			filesystem_by_fsid(&recording->filesystems, series->is.fsid);

		if (fs && series_metric(&store->series, series->is.metric)->who != WHO_NONE)
			fs->split_series++;
	}
}

static bool is_affordable(const struct recording *recording, size_t past, size_t series)
{
	uint64_t budget = store_budget(recording->store);

	return past <= budget / BUDGET_PER_PAST_FILESYSTEM &&
	       series <= budget / BUDGET_PER_PAST_SERIES;
}

/* Types and devices share the places, so one that is mounted again and again evicts no other. */
static void forget_unaffordable(struct recording *recording, size_t past)
{
	struct claim *claims = xcalloc(past, sizeof(*claims));
	size_t count = 0;

	FOR_EACH_FILESYSTEM (fs, &recording->filesystems)
		if (fs->unmounted_ns)
			claims[count++] = (struct claim){
				hash_bytes(fs->type + 1, fs->device, strlen(fs->device)),
				.worth = fs->unmounted_ns,
				.item = fs,
			};
	claims_deal(claims, count);
	for (size_t i = 0; i < count; i++)
		claims[i].group = ((const struct filesystem *)claims[i].item)->type;
	claims_deal(claims, count);
	for (size_t i = 0; i < count; i++)
		claims[i].group = 0;
	claims_deal(claims, count);
	for (size_t i = 0, kept = 0, series = 0; i < count; i++) {
		struct filesystem *fs = (struct filesystem *)claims[i].item;

		if (is_affordable(recording, kept + 1, series + fs->split_series)) {
			kept++;
			series += fs->split_series;
		} else {
			forget(recording, fs);
		}
	}
	free(claims);
}

void recording_forget_past(struct recording *recording, uint64_t now_ns)
{
	size_t past = 0, series = 0;

	weigh_filesystems(recording);
	/* From the end, where a storm's filesystems are, so that little has to be moved. */
	for (size_t i = recording->filesystems.count; i--;) {
		struct filesystem *fs = recording->filesystems.all[i];

		if (fs->unmounted_ns && fs->kernel_id && fs->unmounted_ns + HISTORY_NS > now_ns) {
			past++;
			series += fs->split_series;
		} else if (fs->unmounted_ns) {
			forget(recording, fs);
		}
	}
	if (!is_affordable(recording, past, series))
		forget_unaffordable(recording, past);
	if (now_ns > HISTORY_NS)
		disks_forget_gone(&recording->disks, now_ns - HISTORY_NS);
	pods_forget_gone(&recording->pods, now_ns > HISTORY_NS ? now_ns - HISTORY_NS : 0);
}

void recording_commit(struct recording *recording, uint64_t now_ns)
{
	struct period tick = period_from(recording->last_tick_ns, now_ns);
	uint32_t measuring = 0;

	_Static_assert(COLLECTOR_COUNT <= 32, "one bit for each collector");
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		measuring |= (uint32_t)coverage_was_on(recording, id, tick) << id;
	recording->status.unlisted_pods = pods_unlisted(&recording->pods, now_ns);
	losses_store(&recording->losses, recording->store);

	uint64_t from_ns = store_end_ns(recording->store);

	store_commit(recording->store, now_ns, measuring);
	tick = period_from(from_ns, store_end_ns(recording->store));
	for (enum usage_of of = 0; of < USAGE_OF_COUNT; of++)
		usage_commit(&recording->usage[of], of, tick, recording->store->now,
			     measuring >> usage_collector(of) & 1 ? tick.end_ns - tick.start_ns
								  : 0);
	recording->last_tick_ns = now_ns;
}
