// SPDX-License-Identifier: MIT
/* The catalogue, the settings, coverage, filesystems, disks and pods. */
#include "daemon/answers/export/export.h"
#include "daemon/recording/coverage_changes.h"

void export_open_record(struct buffer *out, const char *kind)
{
	json_open_object(out, NULL);
	json_put_text(out, "kind", kind);
}

static void put_structure(struct buffer *out, const char *name, const struct member *table,
			  const void *structure)
{
	json_open_object(out, name);
	members_put(out, table, structure, 0);
	json_close_object(out);
}

static void put_label(struct buffer *out, const struct metric_label *label)
{
	json_open_object(out, NULL);
	json_put_text(out, "name", label->name);
	json_put_bool(out, "distinct", label->distinct);
	if (label->values) {
		json_open_list(out, "values");
		for (const struct label_value *value = label->values; value->name; value++) {
			json_open_object(out, NULL);
			json_put_text(out, "name", value->name);
			if (value->unit)
				json_put_text(out, "unit", metric_unit_words[value->unit]);
			if (value->description)
				json_put_text(out, "description", value->description);
			json_close_object(out);
		}
		json_close_list(out);
	}
	json_close_object(out);
}

void export_catalogue(struct buffer *out, const struct recording *recording)
{
	for (const struct metric *const *each = recording->catalogue; *each; each++) {
		const struct metric *metric = *each;

		export_open_record(out, "metric");
		json_put_text(out, "name", metric->name);
		json_put_text(out, "description", metric->description);
		json_put_text(out, "type", metric_kind_words[metric->kind]);
		json_put_text(out, "unit", metric_unit_words[metric->unit]);
		json_put_text(out, "collector", collector_names[metric->collector]);
		json_put_bool(out, "by_filesystem", metric->by_filesystem);
		json_put_text(out, "who", metric_who_words[metric->who]);
		json_open_list(out, "labels");
		for (size_t i = 0; i < METRIC_OWN_LABELS && metric->labels[i].name; i++)
			put_label(out, &metric->labels[i]);
		json_close_list(out);
		json_close_object(out);
	}
}

struct writing {
	struct buffer *out;
	const struct recording *recording;
	int64_t since_ns;
};

static size_t state_number(const struct coverage_log *log, const struct coverage_state *state)
{
	size_t number = 0;

	while (BUFFER_ITEMS(&log->states, struct coverage_state *)[number] != state)
		number++;
	return number;
}

static void put_history(const struct writing *writing, const char *name,
			const struct coverage_history *history)
{
	struct buffer *out = writing->out;

	json_open_object(out, name);
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++) {
		const struct coverage_change *all =
			BUFFER_ITEMS(&history->changes[id], struct coverage_change);
		size_t count = BUFFER_COUNT(&history->changes[id], struct coverage_change);

		if (!count)
			continue;
		json_open_list(out, collector_names[id]);
		for (size_t i = 0; i < count; i++) {
			if (i + 1 < count && all[i + 1].from_ns <= writing->since_ns)
				continue;
			json_open_list(out, NULL);
			json_put_u64(out, NULL, all[i].from_ns);
			json_put_u64(out, NULL,
				     state_number(&writing->recording->coverage, all[i].state));
			json_close_list(out);
		}
		json_close_list(out);
	}
	json_close_object(out);
}

static void put_coverage(const struct writing *writing)
{
	const struct coverage_log *log = &writing->recording->coverage;
	struct buffer *out = writing->out;

	export_open_record(out, "coverage");
	json_open_list(out, "states");
	BUFFER_FOR_EACH (struct coverage_state *, state, &log->states) {
		json_open_list(out, NULL);
		for (size_t i = 0; i < (*state)->count; i++) {
			const struct shortfall *shortfall = &(*state)->shortfalls[i];

			json_open_object(out, NULL);
			if (shortfall->metric)
				json_put_text(out, "metric", shortfall->metric->name);
			if (shortfall->value)
				json_put_text(out, "value", shortfall->value);
			members_put(out, coverage_members, &shortfall->coverage, 0);
			json_close_object(out);
		}
		json_close_list(out);
	}
	json_close_list(out);
	put_history(writing, "running", &log->running);
	put_history(writing, "coverage", &log->host);
	json_close_object(out);
}

static void put_fs_type(struct buffer *out, const char *name, const struct fs_type_status *type)
{
	json_open_object(out, name);
	members_put(out, fs_type_members, type, 0);
	json_open_object(out, "ops");
	for (enum fs_op op = 0; type->method && type->mounted && op < OP_COUNT; op++)
		put_structure(out, fs_op_names[op], coverage_members, &type->ops[op]);
	json_close_object(out);
	json_close_object(out);
}

static void put_run(struct buffer *out, const struct recording *recording)
{
	const struct status *status = &recording->status;

	export_open_record(out, "run");
	members_put(out, origin_members, &recording->origin, 0);
	json_put_u64(out, "second_0_ns", store_start_ns(recording->store));
	json_put_u64(out, "history_budget", store_budget(recording->store));
	members_put(out, settings_members, status, 0);
	json_open_object(out, "collectors");
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		put_structure(out, collector_names[id], collector_members, &status->collectors[id]);
	json_close_object(out);
	json_open_object(out, "families");
	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++)
		put_fs_type(out, fs_type_names[type], &status->fs_types[type]);
	json_close_object(out);
	json_close_object(out);
}

static void put_disk_use(struct buffer *out, const struct disk_use *use)
{
	json_open_object(out, NULL);
	members_put(out, disk_members, &use->disk, 0);
	json_open_list(out, "via");
	for (size_t i = 0; i < use->via_count; i++)
		json_put_text(out, NULL, use->via[i]);
	json_close_list(out);
	json_close_object(out);
}

static void put_filesystem(const struct writing *writing, const struct filesystem *fs)
{
	struct buffer *out = writing->out;

	export_open_record(out, "filesystem");
	members_put(out, filesystem_members, fs, 0);
	json_open_list(out, "points");
	for (size_t i = 0; i < fs->point_count; i++)
		put_structure(out, NULL, point_members, &fs->points[i]);
	json_close_list(out);
	json_open_list(out, "disks");
	for (size_t i = 0; i < fs->disk_count; i++)
		put_disk_use(out, &fs->disks[i]);
	json_close_list(out);
	put_history(writing, "coverage", &fs->coverage);
	json_close_object(out);
}

static void put_disk(const struct writing *writing, const struct known_disk *known)
{
	export_open_record(writing->out, "disk");
	members_put(writing->out, disk_members, &known->disk, 0);
	members_put(writing->out, known_disk_members, known, 0);
	put_history(writing, "coverage", &known->coverage);
	json_close_object(writing->out);
}

/*
 * Comparing the records themselves misses no change, whoever made it. Returns a digest of them all,
 * those left out too.
 */
static uint64_t put_changed_filesystems(const struct writing *writing, struct state_request request)
{
	struct buffer *out = writing->out;
	uint64_t all = 0;

	FOR_EACH_FILESYSTEM (fs, &writing->recording->filesystems) {
		size_t start = out->length;

		if (filesystem_life(fs).end_ns < request.since_ns)
			continue;
		put_filesystem(writing, fs);

		uint32_t digest = hash_bytes(0, out->data + start, out->length - start);

		if (digest != fs->exported_digest || !fs->exported_ns)
			fs->exported_ns = request.now_ns;
		fs->exported_digest = digest;
		if (fs->exported_ns < request.told_ns)
			out->length = start;
		all = hash_mix(all, digest);
	}
	return all;
}

/* Returns a digest of them all, those left out too. */
static uint64_t put_changed_pods(const struct writing *writing, struct state_request request)
{
	uint64_t all = 0;

	BUFFER_FOR_EACH (struct pod *const, each, &writing->recording->pods.all) {
		const struct pod *pod = *each;

		if (pod->gone_ns && (int64_t)pod->gone_ns < request.since_ns)
			continue;
		all = hash_mix(all, pod->changed_ns);
		if (pod->changed_ns < request.told_ns)
			continue;
		export_open_record(writing->out, "pod");
		members_put(writing->out, pod_members, pod, 0);
		json_close_object(writing->out);
	}
	return all;
}

uint32_t export_state(struct buffer *out, const struct recording *recording,
		      struct state_request request)
{
	int64_t since_ns = request.since_ns;
	const struct writing writing = { out, recording, since_ns };
	const struct mount_log *log = &recording->mount_log;

	put_run(out, recording);
	put_coverage(&writing);
	BUFFER_FOR_EACH (const struct known_disk, known, &recording->disks.known)
		if (disk_life(known).end_ns >= since_ns)
			put_disk(&writing, known);
	for (uint64_t number = mount_log_oldest(log); number < log->added; number++) {
		if ((int64_t)mount_log_numbered(log, number)->time_ns < since_ns)
			continue;
		export_open_record(out, "mount_event");
		json_put_u64(out, "number", number);
		members_put(out, mount_event_members, mount_log_numbered(log, number), 0);
		json_close_object(out);
	}

	uint32_t digest = hash_bytes(0, out->data, out->length);

	digest ^= (uint32_t)put_changed_pods(&writing, request);
	return (uint32_t)hash_mix(put_changed_filesystems(&writing, request), digest);
}
