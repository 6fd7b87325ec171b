// SPDX-License-Identifier: MIT
/* The method and the topic `mounts`. */
#include <stdlib.h>

#include "daemon/collectors/collectors.h"
#include "daemon/host/mount_watch.h"
#include "daemon/server/methods.h"
#include "proto/json.h"
#include "proto/memory.h"

/* Numbers the events, of which the log keeps only the latest. */
static uint64_t events_seen;

static void add_fsid(cJSON *item, uint32_t fsid)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", fsid);
	json_add_text(item, "fsid", text);
}

static void describe_disk(cJSON *item, const struct disk *disk)
{
	json_add_text(item, "name", disk->name);
	json_add_text(item, "devnum", disk->devnum);
	json_add_text(item, "model", *disk->model ? disk->model : NULL);
	json_add_text(item, "serial", *disk->serial ? disk->serial : NULL);
	cJSON_AddBoolToObject(item, "traced", !disk->untraced);
	json_add_text(item, "reason", disk->untraced);
}

static void add_disks_beneath(cJSON *item, const struct filesystem *fs)
{
	cJSON *disks = cJSON_AddArrayToObject(item, "disks");

	for (size_t i = 0; i < fs->disk_count; i++) {
		const struct disk_use *use = &fs->disks[i];
		cJSON *disk = json_append_object(disks);

		describe_disk(disk, &use->disk);

		cJSON *via = cJSON_AddArrayToObject(disk, "via");

		for (size_t v = 0; v < use->via_count; v++)
			json_append_text(via, use->via[v]);
	}
}

static void add_monitoring(cJSON *item, const struct filesystem *fs, struct moment now)
{
	struct coverage coverage = metric_coverage(metric_by_name("fs.latency"),
						   (struct coverage_subject){ .fs = fs });
	bool covered = coverage.level == MEASURED || coverage.level == PARTLY_MEASURED;
	bool monitored = covered && fs->monitored_ns;
	const char *not_hooked = fs->unmounted_ns
					 ? "it was unmounted before its hooks were attached"
					 : "its hooks are not attached yet";

	cJSON_AddBoolToObject(item, "monitored", monitored);
	json_add_moment(item, "monitored_since", monitored ? fs->monitored_ns : 0, now);
	json_add_text(item, "hooks", monitored ? filesystem_hooks(fs) : NULL);
	json_add_text(item, "reason", monitored ? NULL : covered ? not_hooked : coverage.reason);
}

static void describe_filesystem(cJSON *item, const struct filesystem *fs, struct moment now)
{
	add_fsid(item, fs->fsid);
	json_add_text(item, "mount", fs->mount);

	cJSON *points = cJSON_AddArrayToObject(item, "mount_points");
	cJSON *past_points = cJSON_AddArrayToObject(item, "past_mount_points");

	for (size_t i = 0; i < fs->point_count; i++)
		json_append_text(fs->points[i].gone_ns && !fs->unmounted_ns ? past_points : points,
				 fs->points[i].path);
	json_add_text(item, "fstype", fs->fstype);
	json_add_text(item, "device", fs->device);
	json_add_text(item, "devnum", fs->devnum);
	cJSON_AddBoolToObject(item, "mounted", !fs->unmounted_ns);
	cJSON_AddBoolToObject(item, "container", fs->in_container);
	json_add_moment(item, "unmounted_at", fs->unmounted_ns, now);
	add_monitoring(item, fs, now);
	add_disks_beneath(item, fs);
}

static void describe_event(cJSON *item, const struct mount_event *event, struct moment now)
{
	json_add_moment(item, "time", event->time_ns, now);
	json_add_text(item, "event", event->mounted ? "mount" : "unmount");
	add_fsid(item, event->fsid);
	json_add_text(item, "mount", event->mount);
	json_add_text(item, "fstype", event->fstype);
	json_add_text(item, "device", event->device);
}

static int call(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	cJSON *result = cJSON_CreateObject();
	cJSON *filesystems = cJSON_AddArrayToObject(result, "filesystems");
	cJSON *disks = cJSON_AddArrayToObject(result, "disks");
	cJSON *events = cJSON_AddArrayToObject(result, "events");
	size_t disk_count;
	const struct disk *all_disks = disks_all(&disk_count);

	for (size_t i = 0; i < disk_count; i++)
		describe_disk(json_append_object(disks), &all_disks[i]);
	for (size_t i = 0; i < filesystem_count(); i++)
		describe_filesystem(json_append_object(filesystems), filesystem_at(i),
				    request->now);
	for (size_t i = 0; i < mount_event_count(); i++)
		describe_event(json_append_object(events), mount_event_at(i), request->now);
	reply->result = result;
	return 0;
}

static void on_mount_event(const struct mount_event *event, void *context)
{
	events_seen++;
	topic_wake(&mounts_topic);
}

void mounts_topic_listen(void)
{
	mount_watch_listen(on_mount_event, NULL);
}

static int follow(const struct request *request, void **state, struct rpc_error *error)
{
	uint64_t *events_sent = xcalloc(1, sizeof(*events_sent));

	*events_sent = events_seen;
	*state = events_sent;
	return 0;
}

static int next_event(void *state, const struct request *request, struct reply *reply,
		      struct rpc_error *error)
{
	uint64_t *events_sent = state;
	uint64_t behind = events_seen - *events_sent;
	uint64_t kept = behind < mount_event_count() ? behind : mount_event_count();

	if (!kept)
		return 0;
	reply->result = cJSON_CreateObject();
	describe_event(reply->result, mount_event_at(mount_event_count() - kept), request->now);
	json_add_u64(reply->result, "dropped", behind - kept);
	*events_sent = events_seen - kept + 1;
	return 0;
}

const struct method mounts_method = {
	.name = "mounts",
	.params = (const char *const[]){ NULL },
	.call = call,
};

const struct topic mounts_topic = {
	.name = "mounts",
	.params = (const char *const[]){ NULL },
	.open = follow,
	.next = next_event,
	.close = free,
};
