// SPDX-License-Identifier: MIT
/* The method and the topic `mounts`. */
#include <stdlib.h>

#include "daemon/answers/method.h"
#include "daemon/answers/query/filter.h"
#include "daemon/answers/query/span.h"
#include "proto/memory.h"

#define PIECE_BYTES (128 << 10)

static const struct metric filesystem_labels = { .name = "mounts", .by_filesystem = true };

static void put_disk_members(struct buffer *out, const struct disk *disk)
{
	json_put_text(out, "name", disk->name);
	json_put_text(out, "devnum", disk->devnum);
	json_put_text(out, "model", *disk->model ? disk->model : NULL);
	json_put_text(out, "serial", *disk->serial ? disk->serial : NULL);
	json_put_bool(out, "traced", !disk->untraced);
	json_put_text(out, "reason", disk->untraced);
}

static void put_disks_beneath(struct buffer *out, const struct filesystem *fs)
{
	json_open_list(out, "disks");
	for (const struct disk_use *use = fs->disks; use && use < fs->disks + fs->disk_count;
	     use++) {
		json_open_object(out, NULL);
		put_disk_members(out, &use->disk);
		json_open_list(out, "via");
		for (size_t i = 0; i < use->via_count; i++)
			json_put_text(out, NULL, use->via[i]);
		json_close_list(out);
		json_close_object(out);
	}
	json_close_list(out);
	json_put_text(out, "disks_missing", fs->disks_missing);
}

static void put_monitoring(struct buffer *out, const struct request *request,
			   const struct filesystem *fs)
{
	const struct recording *recording = request->recording;
	/* Of one that is gone, this gives how things stood at its end. */
	struct coverage coverage =
		coverage_during(recording, &fs_latency_metric,
				(struct coverage_subject){ .fs = fs }, period_present());
	bool monitored = coverage_sees_any(coverage);

	json_put_bool(out, "monitored", monitored);
	json_put_moment(out, "monitored_since", monitored ? fs->monitored_ns : 0, request->now);
	json_put_text(out, "hooks", monitored ? hook_method_names[fs->method] : NULL);
	json_put_text(out, "reason", monitored ? NULL : coverage.reason);
}

static bool came_back(const struct filesystem *fs, size_t point)
{
	for (size_t later = point + 1; fs->points[point].gone_ns && later < fs->point_count;
	     later++)
		if (strcmp(fs->points[later].path, fs->points[point].path) == 0)
			return true;
	return false;
}

static void put_points(struct buffer *out, const char *name, const struct filesystem *fs, bool past)
{
	json_open_list(out, name);
	for (size_t i = 0; i < fs->point_count; i++)
		if (past == (fs->points[i].gone_ns && !fs->unmounted_ns) && !came_back(fs, i))
			json_put_text(out, NULL, fs->points[i].path);
	json_close_list(out);
}

static void put_filesystem(struct buffer *out, const struct request *request,
			   const struct filesystem *fs)
{
	json_open_object(out, NULL);
	json_put_fsid(out, fs->fsid);
	json_put_text(out, "mount", fs->mount);
	put_points(out, "mount_points", fs, false);
	put_points(out, "past_mount_points", fs, true);
	json_put_text(out, "fstype", fs->fstype);
	json_put_text(out, "device", fs->device);
	json_put_text(out, "devnum", fs->devnum);
	json_put_text(out, "persistentvolume",
		      *fs->persistent_volume ? fs->persistent_volume : NULL);
	json_put_bool(out, "mounted", !fs->unmounted_ns);
	json_put_bool(out, "container", fs->in_container);
	json_put_moment(out, "unmounted_at", fs->unmounted_ns, request->now);
	put_monitoring(out, request, fs);
	put_disks_beneath(out, fs);
	json_close_object(out);
}

static void put_event_members(struct buffer *out, const struct mount_event *event,
			      struct moment now)
{
	json_put_moment(out, "time", event->time_ns, now);
	json_put_text(out, "event", event->mounted ? "mount" : "unmount");
	json_put_fsid(out, event->fsid);
	json_put_text(out, "mount", event->mount);
	json_put_text(out, "fstype", event->fstype);
	json_put_text(out, "device", event->device);
}

static void put_host_disks(struct buffer *out, const struct disks *disks)
{
	json_open_list(out, "disks");
	BUFFER_FOR_EACH (const struct known_disk, known, &disks->known) {
		if (known->gone_ns)
			continue;
		json_open_object(out, NULL);
		put_disk_members(out, &known->disk);
		json_close_object(out);
	}
	json_close_list(out);
}

static void put_events(struct buffer *out, const struct request *request,
		       const struct filter *filter)
{
	const struct mount_log *log = &request->recording->mount_log;

	json_open_list(out, "events");
	for (uint64_t number = mount_log_oldest(log); number < log->added; number++) {
		if (!filter_keeps_mount_event(filter, mount_log_numbered(log, number)))
			continue;
		json_open_object(out, NULL);
		put_event_members(out, mount_log_numbered(log, number), request->now);
		json_close_object(out);
	}
	json_close_list(out);
}

/* Filesystems come and go between its pieces. It is of those that were there at its start. */
struct listing {
	struct request request; /* without its params */
	struct filter *filter;
	uint32_t written_fsid, last_fsid;
	struct buffer ending;
};

static int step(void *state, struct buffer *out, struct rpc_error *error)
{
	struct listing *listing = state;
	size_t end = out->length + PIECE_BYTES;

	FOR_EACH_FILESYSTEM (fs, &listing->request.recording->filesystems) {
		if (fs->fsid <= listing->written_fsid || fs->fsid > listing->last_fsid)
			continue;
		if (out->length > end)
			return 1;
		if (filter_keeps_filesystem(listing->filter, fs))
			put_filesystem(out, &listing->request, fs);
		listing->written_fsid = fs->fsid;
	}
	json_close_list(out);
	json_put_written(out, NULL, &listing->ending);
	json_close_object(out);
	return 0;
}

static void release(void *state)
{
	struct listing *listing = state;

	filter_free(listing->filter);
	buffer_release(&listing->ending);
	free(listing);
}

static size_t bytes(const void *state)
{
	return ((const struct listing *)state)->ending.size;
}

static int call(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	const struct recording *recording = request->recording;
	struct filter *filter;
	struct span span;

	if (span_parse(&span, request->params, request->now, error) ||
	    !(filter = filter_parse(recording, &filesystem_labels, request->params, error)))
		return -1;
	if (filter_resolve(filter, span.given ? span_mounts(span) : period_present(), error)) {
		filter_free(filter);
		return -1;
	}

	struct listing *listing = xcalloc(1, sizeof(*listing));

	listing->request = (struct request){ .now = request->now, .recording = recording };
	listing->filter = filter;
	/* An archive numbers those of earlier runs above any that was given out. */
	FOR_EACH_FILESYSTEM (fs, &recording->filesystems)
		listing->last_fsid = fs->fsid;
	put_host_disks(&listing->ending, &recording->disks);
	put_events(&listing->ending, request, filter);
	json_open_object(&reply->result, NULL);
	json_open_list(&reply->result, "filesystems");
	reply->job = (struct job){ listing, step, release, bytes };
	return 0;
}

static int follow(const struct request *request, void **state, struct rpc_error *error)
{
	uint64_t *next_number = xcalloc(1, sizeof(*next_number));

	*next_number = request->recording->mount_log.added;
	*state = next_number;
	return 0;
}

static int next_event(void *state, const struct request *request, struct reply *reply,
		      struct rpc_error *error)
{
	const struct mount_log *log = &request->recording->mount_log;
	uint64_t *next_number = state;
	uint64_t dropped =
		*next_number < mount_log_oldest(log) ? mount_log_oldest(log) - *next_number : 0;

	if (*next_number == log->added)
		return 0;
	*next_number += dropped;
	json_open_object(&reply->result, NULL);
	put_event_members(&reply->result, mount_log_numbered(log, (*next_number)++), request->now);
	json_put_u64(&reply->result, "dropped", dropped);
	json_close_object(&reply->result);
	return 0;
}

const struct method mounts_method = {
	.name = "mounts",
	.params = (const char *const[]){ "where", "not", "window", "start", "end", NULL },
	.call = call,
};

const struct topic mounts_topic = {
	.name = "mounts",
	.params = (const char *const[]){ NULL },
	.news = NEWS_OF_MOUNT,
	.open = follow,
	.next = next_event,
	.close = free,
};
