// SPDX-License-Identifier: MIT
/*
 * Filesystems and disks across runs. The last run's fsids stay as they are, and a filesystem of an
 * earlier run takes the fsid of the same one: by UUID, else by device and mount point.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/archive/replay/loading.h"
#include "proto/memory.h"

/* For those that the last run does not have. */
#define FIRST_EARLIER_FSID 1000000000U

struct known_mount {
	char instance[17];
	uint32_t own, fsid;
	struct period life;
	char *data, *mount;
};

void known_mounts_release(struct buffer *mounts)
{
	BUFFER_FOR_EACH (struct known_mount, known, mounts) {
		free(known->data);
		free(known->mount);
	}
	buffer_release(mounts);
}

static const char *text_of(const cJSON *record, const char *name)
{
	return json_text(record, name) ? json_text(record, name) : "";
}

/* A snapshot has the UUID of the filesystem that is mounted beside it. */
static bool is_taken(const struct buffer *mounts, const struct known_mount *mount, uint32_t fsid)
{
	BUFFER_FOR_EACH (const struct known_mount, known, mounts)
		if (known->fsid == fsid && strcmp(known->instance, mount->instance) == 0 &&
		    periods_overlap(known->life, mount->life))
			return true;
	return false;
}

static uint32_t fsid_of_same(const struct buffer *mounts, const struct known_mount *mount)
{
	for (int at_same_point = 1; at_same_point >= 0; at_same_point--)
		BUFFER_FOR_EACH (const struct known_mount, known, mounts)
			if (strcmp(known->data, mount->data) == 0 &&
			    (!at_same_point || strcmp(known->mount, mount->mount) == 0) &&
			    !is_taken(mounts, mount, known->fsid))
				return known->fsid;
	return FIRST_EARLIER_FSID + BUFFER_COUNT(mounts, struct known_mount);
}

static uint32_t assign_fsid(struct buffer *mounts, const struct read_run *run, const cJSON *record)
{
	struct known_mount mount = {
		.own = whole_number(json_field(record, "fsid")),
		.life = period_from(whole_ns(json_field(record, "seen_ns")),
				    whole_ns(json_field(record, "gone_ns"))),
	};

	memcpy(mount.instance, run->run->instance, sizeof(mount.instance));
	BUFFER_FOR_EACH (const struct known_mount, known, mounts)
		if (known->own == mount.own && strcmp(known->instance, mount.instance) == 0)
			return known->fsid;
	mount.mount = xstrdup(text_of(record, "mount"));
	mount.data = *text_of(record, "uuid") ? xasprintf("%s\n%s", text_of(record, "family"),
							  text_of(record, "uuid"))
					      : xasprintf("%s\n%s\n%s", text_of(record, "fstype"),
							  text_of(record, "device"), mount.mount);
	mount.fsid = run->is_last ? mount.own : fsid_of_same(mounts, &mount);
	*BUFFER_PUSH(mounts, struct known_mount) = mount;
	return mount.fsid;
}

static int by_own(const void *left, const void *right)
{
	const struct fsid_pair *a = left, *b = right;

	return (a->own > b->own) - (a->own < b->own);
}

uint32_t fsid_in_replay(const struct read_run *run, uint64_t own)
{
	size_t count = BUFFER_COUNT(&run->fsids, struct fsid_pair);
	const struct fsid_pair *pair =
		count ? bsearch(&(struct fsid_pair){ .own = own }, run->fsids.data, count,
				sizeof(*pair), by_own)
		      : NULL;

	if (pair)
		return pair->fsid;
	return run->is_last ? own : 0;
}

static int by_number(const void *left, const void *right)
{
	return strverscmp(((const struct subject *)left)->key,
			  ((const struct subject *)right)->key);
}

static void sort_subjects(struct buffer *subjects)
{
	if (subjects->length)
		qsort(subjects->data, BUFFER_COUNT(subjects, struct subject),
		      sizeof(struct subject), by_number);
}

static void match_run(struct loading *loading, struct read_run *run)
{
	sort_subjects(&run->subjects[ABOUT_FILESYSTEM]);
	BUFFER_FOR_EACH (const struct subject, subject, &run->subjects[ABOUT_FILESYSTEM])
		*BUFFER_PUSH(&run->fsids, struct fsid_pair) = (struct fsid_pair){
			whole_number(json_field(subject->record, "fsid")),
			assign_fsid(&loading->source->mounts, run, subject->record),
		};
}

/* When something went that its last record shows as there; 0 if it is there at the very end. */
static uint64_t unseen_end(const struct loading *loading, const struct read_run *run,
			   const struct subject *subject)
{
	const struct subject *latest = subject_of(run, ABOUT_RUN);
	int64_t end_ns = run_period(run->run).end_ns;

	if (latest && subject->clock_ns < latest->clock_ns)
		return MIN(end_ns, MAX(loading->replay->period.end_ns,
				       subject->clock_ns + run->run->shift_ns));
	return run->is_last ? 0 : end_ns;
}

static struct filesystem *filesystem_for(struct filesystems *filesystems, uint32_t fsid)
{
	struct filesystem *fs = filesystem_by_fsid(filesystems, fsid);

	if (fs)
		return fs;
	fs = filesystem_add(filesystems, "", "", "", 0, 0);
	fs->fsid = fsid;
	for (size_t i = filesystems->count - 1; i && filesystems->all[i - 1]->fsid > fsid; i--) {
		filesystems->all[i] = filesystems->all[i - 1];
		filesystems->all[i - 1] = fs;
	}
	return fs;
}

static void take_points(struct filesystem *fs, const cJSON *list, struct member_reading reading)
{
	const cJSON *item;

	cJSON_ArrayForEach (item, list) {
		struct mount_point point = { 0 };

		members_take(item, point_members, &point, reading);
		if (!point.gone_ns)
			point.gone_ns = fs->unmounted_ns;
		fs->points = xreallocarray(fs->points, fs->point_count + 1, sizeof(point));
		fs->points[fs->point_count++] = point;
	}
}

static void take_disks_beneath(struct filesystem *fs, const cJSON *list,
			       struct member_reading reading)
{
	const cJSON *item, *via;

	free(fs->disks);
	fs->disks = xcalloc(cJSON_GetArraySize(list) + 1, sizeof(*fs->disks));
	fs->disk_count = 0;
	cJSON_ArrayForEach (item, list) {
		struct disk_use *use = &fs->disks[fs->disk_count++];

		members_take(item, disk_members, &use->disk, reading);
		cJSON_ArrayForEach (via, json_field(item, "via"))
			if (cJSON_IsString(via) && use->via_count < DISK_MAX_VIA &&
			    strlen(via->valuestring) < DISK_NAME_SIZE)
				memcpy(use->via[use->via_count++], via->valuestring,
				       strlen(via->valuestring));
	}
}

static void take_filesystem(struct loading *loading, struct read_run *run,
			    const struct subject *subject, uint32_t fsid)
{
	struct filesystem *fs = filesystem_for(&loading->recording->filesystems, fsid);
	struct member_reading reading = reading_of(loading, run);
	uint64_t seen_ns = fs->seen_ns, monitored_ns = fs->monitored_ns;
	char *volume = xstrdup(fs->persistent_volume);

	if (fs->unmounted_ns)
		coverage_suspend(loading, &fs->coverage, (int64_t)fs->unmounted_ns,
				 "it was not mounted");
	members_take(subject->record, filesystem_members, fs, reading);
	filesystem_note_volume(fs, volume);
	free(volume);
	fs->fsid = fsid;
	fs->seen_ns = seen_ns ? seen_ns : fs->seen_ns;
	fs->monitored_ns = monitored_ns ? monitored_ns : fs->monitored_ns;
	if (!fs->unmounted_ns)
		fs->unmounted_ns = unseen_end(loading, run, subject);
	take_points(fs, json_field(subject->record, "points"), reading);
	take_disks_beneath(fs, json_field(subject->record, "disks"), reading);
	coverage_append(loading, run, &subject->coverage, &fs->coverage);
}

static void take_disk(struct loading *loading, struct read_run *run, const struct subject *subject)
{
	struct disks *disks = &loading->recording->disks;
	struct disk disk = { 0 };

	members_take(subject->record, disk_members, &disk, reading_of(loading, run));

	struct known_disk *known = disk_by_name(disks, disk.name);
	uint64_t seen_ns = known ? known->seen_ns : 0;

	if (known && known->gone_ns)
		coverage_suspend(loading, &known->coverage, (int64_t)known->gone_ns,
				 "the disk was not there");
	known = disks_add(disks, &disk, 0);
	members_take(subject->record, known_disk_members, known, reading_of(loading, run));
	known->seen_ns = seen_ns ? seen_ns : known->seen_ns;
	if (!known->gone_ns)
		known->gone_ns = unseen_end(loading, run, subject);
	coverage_append(loading, run, &subject->coverage, &known->coverage);
}

static void take_mount_events(struct loading *loading, struct read_run *run)
{
	struct mount_log *log = &loading->recording->mount_log;

	sort_subjects(&run->subjects[ABOUT_MOUNT_EVENT]);
	BUFFER_FOR_EACH (const struct subject, subject, &run->subjects[ABOUT_MOUNT_EVENT]) {
		struct mount_event *event = &log->events[log->added++ % MOUNT_LOG_KEPT];

		members_take(subject->record, mount_event_members, event, reading_of(loading, run));
		event->fsid = fsid_in_replay(run, event->fsid);
	}
}

void filesystems_build(struct loading *loading)
{
	for (size_t i = BUFFER_COUNT(&loading->runs, struct read_run); i--;)
		match_run(loading, &BUFFER_ITEMS(&loading->runs, struct read_run)[i]);
	BUFFER_FOR_EACH (struct read_run, run, &loading->runs) {
		const struct fsid_pair *pair = BUFFER_ITEMS(&run->fsids, struct fsid_pair);

		BUFFER_FOR_EACH (const struct subject, subject, &run->subjects[ABOUT_FILESYSTEM]) {
			if (pair->fsid && pair->fsid != FSID_EXPIRED)
				take_filesystem(loading, run, subject, pair->fsid);
			pair++;
		}
		BUFFER_FOR_EACH (const struct subject, subject, &run->subjects[ABOUT_DISK])
			take_disk(loading, run, subject);
		take_mount_events(loading, run);
	}
}
