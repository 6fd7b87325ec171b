// SPDX-License-Identifier: MIT
/* Files give the answers that the daemon gave, across its restarts and whatever the clock did. */
#include "daemon/recording/store/history.h"
#include "tests/unit/archives.h"

#define DATA_READS "'metric':'fs.latency','where':{'mount':'/data'}"

/* A cursor is of one store. */
static char *comparable(char *text, struct rpc_error *error)
{
	char *cursor = text ? strstr(text, "\"cursor\":\"") : NULL;

	if (cursor) {
		char *end = strchr(cursor + strlen("\"cursor\":\""), '"');

		memmove(cursor, end, strlen(end) + 1);
	}
	text = text ? text : xstrdup(error->message);
	rpc_error_clear(error);
	return text;
}

static void assert_same(const struct method *method, const char *members, const char *span)
{
	struct rpc_error error = { 0 };
	char *params = xasprintf("{%s%s%s}", members, *members && *span ? "," : "", span);
	char *live = comparable(call_method(method, params, &error), &error);
	char *replayed = comparable(call_files(method, params, &error), &error);
	size_t same = 0;

	while (live[same] && live[same] == replayed[same])
		same++;
	same -= same > 100 ? 100 : same;
	if (strcmp(live, replayed) != 0)
		fail_msg("%s %s:\n%.300s\n%.300s", method->name, params, live + same,
			 replayed + same);
	free(params);
	free(live);
	free(replayed);
}

static void assert_all_same(const char *span)
{
	const struct method *const methods[] = { &why_method, &slow_method, &stuck_method,
						 &mounts_method, &profile_method };

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		assert_same(methods[i], "", span);
	assert_same(&query_method, DATA_READS ",'by':['op','cgroup'],'buckets':true", span);
	assert_same(&query_method, DATA_READS ",'step':1", span);
	assert_same(&query_method, "'metric':'fs.time','by':['cause','app'],'step':600", span);
	for (const struct metric *const *metric = built_in_catalogue; *metric; metric++) {
		char *members = xasprintf("'metric':'%s','by':['%s']", (*metric)->name,
					  (*metric)->labels[0].name ?: "app");

		assert_same(&query_method, members, span);
		free(members);
	}
}

static void record_every_metric(void)
{
	for (const struct metric *const *each = built_in_catalogue; *each; each++) {
		struct series_key key = { *each, logs->fsid, "/a \"b\"\n", .app = "caf\xc3\xa9" };

		for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
			key.labels[i] =
				(*each)->labels[i].values ? (*each)->labels[i].values->name : "sdb";
		if ((*each)->kind != METRIC_RATIO)
			record(key, 1 + random_below(1000));
	}
}

static void live_an_eventful_afternoon(void)
{
	struct stuck_call stuck = { { data->fsid, OP_FSYNC, .path = "/data/f", .pid = 7, .tid = 8,
				      .cgroup = "/db", .app = "db", .syscall = "fsync",
				      .holder = { 9, 10, "/backup", "tar" } },
				    .waiting = CAUSE_LOCK };

	for (int minute = 0; minute < 150; minute++) {
		record_every_metric();
		host_switch(COLLECTOR_SCHED, minute % 40);
		run(60, reads(50, 200 * US));
		if (minute == 20)
			run(90, reads(20, 40 * MS), bulk_writes("backup", logs));
	}
	host_unmount(apart);
	recording_add_mount_event(host.recording, apart, "/apart", false, host.now.mono_ns);
	stuck.since_ns = host.now.mono_ns;
	run(33, reads(20, 40 * MS), bulk_writes("backup", logs));
	recording_set_stuck(host.recording, &stuck, 1, false, host.now.mono_ns + NS_PER_SECOND);
	host_ticks(1);
}

static void a_capture_answers_as_the_daemon_did(void **state)
{
	const char *const spans[] = { "",
				      "'window':5",
				      "'window':3000",
				      "'window':90000",
				      "'window':'total'",
				      "'start':1798001200,'end':1798001500",
				      "'start':1798008000,'end':1798008015" };

	live_an_eventful_afternoon();
	save_as("whole", (struct capture){ 0 });
	open_source("whole");
	for (size_t i = 0; i < ARRAY_SIZE(spans); i++)
		assert_all_same(spans[i]);
	assert_same(&metrics_method, "", "");
	assert_int_not_equal(size_of(ask_files(&why_method, "{}"), "findings"), 0);
	assert_int_equal(size_of(ask_files(&stuck_method, "{}"), "calls"), 1);
}

static void a_capture_has_what_was_folded(void **state)
{
	static struct stuck_call crowd[STUCK_LISTED + 37];
	char cgroup[16], app[16];

	store_set_budget(host.recording->store, MIB);
	for (unsigned pair = 0; pair < 80 * 80; pair++) {
		snprintf(cgroup, sizeof(cgroup), "/%u", pair % 80);
		snprintf(app, sizeof(app), "app%u", (pair + pair / 80) % 80);
		record((struct series_key){ &fs_bytes_metric, data->fsid, cgroup, app, { "read" } },
		       1);
		host_ticks(pair % 80 == 79);
	}
	host_ticks(60);
	for (uint32_t i = 0; i < ARRAY_SIZE(crowd); i++)
		crowd[i] = (struct stuck_call){ { data->fsid, .tid = 1 + i },
						.since_ns = host.now.mono_ns - NS_PER_SECOND - i };
	recording_set_stuck(host.recording, crowd, ARRAY_SIZE(crowd), false,
			    host.now.mono_ns + NS_PER_SECOND);
	host_ticks(1);
	save_as("folded", (struct capture){ 0 });
	open_source("folded");
	assert_field(ask_files(&stuck_method, "{}"), "count", STUCK_LISTED + 37);
	assert_same(&query_method, "'metric':'fs.bytes'", "'window':'total'");
	assert_same(&query_method, "'metric':'fs.bytes','by':['cgroup']", "'window':'total'");
	assert_field(only_row(ask_files(
			     &query_method,
			     "{'metric':'fs.bytes','window':'total','where':{'app':'app7'}}")),
		     "sum", 80);
	assert_in_range(json_number(last_answer, "unattributed"), 1, 80 * 80);
}

static int filesystems_in_next_page(char **cursor)
{
	const cJSON *page = *cursor ? ask_method(&export_method, "{'step':1,'after':'%s'}", *cursor)
				    : ask_method(&export_method, "{'step':1}");
	const cJSON *record;
	int count = 0;

	cJSON_ArrayForEach (record, json_field(page, "state"))
		count += same_text(json_text(record, "kind"), "filesystem");
	free(*cursor);
	*cursor = xstrdup(json_text(json_field(page, "head"), "cursor"));
	return count;
}

static void each_follower_gets_only_the_filesystems_that_changed(void **state)
{
	char *eager = NULL, *lazy = NULL;

	for (int round = 0; round < 2; round++) {
		host_ticks(5);
		assert_int_equal(filesystems_in_next_page(&eager),
				 round ? 0 : host.recording->filesystems.count);
		filesystems_in_next_page(&lazy);
	}
	host_unmount(apart);
	host_ticks(5);
	assert_int_equal(filesystems_in_next_page(&eager), 1);
	host_mount("/new", "ext4", FS_EXT4);
	host_ticks(5);
	assert_int_equal(filesystems_in_next_page(&eager), 1);
	assert_int_equal(filesystems_in_next_page(&lazy), 2);
	free(eager);
	free(lazy);
}

static void an_archive_answers_so_at_the_resolution_kept(void **state)
{
	live_an_eventful_afternoon();
	record_everything();
	open_source("");
	assert_all_same("'start':1798001200,'end':1798001500");
	assert_same(&stuck_method, "", "");
}

static void part_of_the_history_can_be_saved(void **state)
{
	live_an_eventful_afternoon();
	save_as("part", (struct capture){ .start = 1798003007, .end = 1798003605 });
	open_source("part");
	assert_same(&query_method, DATA_READS ",'step':1", "'start':1798003007,'end':1798003605");
	assert_near(source_end(shelf.source).unix_seconds, 1798003720, 0.001);
	assert_true(names_gap(ask_files(&query_method, "{" DATA_READS ",'window':3000}"),
			      "nothing was recorded"));
}

static void assert_reads(const char *span, double count, double covered)
{
	const cJSON *answer = ask_files(&query_method, "{" DATA_READS ",%s}", span);

	assert_field(only_row(answer), "count", count);
	assert_field(answer, "covered", covered);
}

static void overlapping_files_count_each_second_once(void **state)
{
	run(255, reads(7, MS));
	record_files((struct page_request){ .step = 1, .start = 1798000100, .end = 1798000200 });
	record_files((struct page_request){ .step = 10 });
	record_everything();
	run(200, reads(7, MS));
	record_files((struct page_request){ .step = 1, .start = 1798000300, .end = 1798000360 });
	record_everything();
	record_everything();
	open_source("");
	assert_reads("'window':1000", 455 * 7, 455);
	assert_reads("'window':1000,'step':1", 455 * 7, 455);
	assert_reads("'window':'total'", 455 * 7, 455);
	assert_reads("'start':1798000303,'end':1798000308", 5 * 7, 5);
	assert_reads("'start':1798000355,'end':1798000455", 100 * 7, 100);
	assert_reads("'start':1798000260,'end':1798000270", 120 * 7, 120);
}

static void a_folder_may_change_while_it_is_read(void **state)
{
	run(250, reads(7, MS));
	record_files((struct page_request){ .step = 120 });
	record_files((struct page_request){ .step = 10, .start = 1798000240 });
	open_source("");

	char name[32];

	snprintf(name, sizeof(name), "%u" ARCHIVE_SUFFIX, file_count);
	assert_int_equal(unlink(path_of(name)), 0);
	run(200, reads(7, MS));
	file_count -= 2;
	record_files((struct page_request){ .step = 120, .start = 1798000240 });
	assert_reads("'window':1000", 250 * 7, 250);
	assert_int_equal(shelf.source->damage.length, 0);
}

static void anonymizing_leaves_no_name_in_any_field(void **state)
{
	struct filesystem *fs = host_mount("/srv/SECRET1", "fuse.SECRET2", FS_FUSE);
	struct frame frame;

	free(fs->device);
	fs->device = xstrdup("SECRET3:/SECRET4");
	fs->disks_missing = "nothing is known of SECRET3:/SECRET4, or of /mnt/SECRET5.";
	snprintf(fs->uuid, sizeof(fs->uuid), "SECRET6");
	snprintf(host.recording->origin.host, 64, "SECRET7");
	disks_add(&host.recording->disks, &(struct disk){ "SECRET8", .serial = "SECRET9" }, 0);
	recording_add_mount_event(host.recording, fs, "/SECRET10", true, host.now.mono_ns);
	record((struct series_key){ &volume_latency_metric, .labels = { "vg-SECRET11", "read" } },
	       9);
	record((struct series_key){ &host_settings_metric, .cgroup = "/SECRET13/SECRET14",
				    .labels = { "/sys/fs/cgroup/SECRET13/SECRET14/io.max", "1" } },
	       1);
	record((struct series_key){ &host_settings_metric,
				    .labels = { "/sys/block/md_SECRET15/md/sync_action",
						"check" } },
	       1);
	run(200, reads(50, 200 * US));
	run(30, reads(20, 40 * MS), bulk_writes("SECRET12", logs));
	save_as("file", (struct capture){ .anonymize = true });

	int fd = open(path_of("file"), O_RDONLY);
	struct frame_reader *reader = frame_reader_new(fd);

	while (frame_next(reader, &frame) == FRAME_SOUND)
		assert_null(memmem(frame.lines, frame.end - frame.lines, "SECRET", 6));
	frame_reader_free(reader);
	close(fd);
	open_source("file");

	const cJSON *finding = item_of(ask_files(&why_method, "{}"), "findings", 0);
	char *cause = xstrdup(json_text(finding, "cause"));
	int neighbours = size_of(finding, "neighbours");

	finding = item_of(ask_method(&why_method, "{}"), "findings", 0);
	assert_text(finding, "cause", cause);
	assert_int_equal(size_of(finding, "neighbours"), neighbours);
	free(cause);
}

static void counts_add_up_across_a_restart_and_a_reboot(void **state)
{
	struct rpc_error error = { 0 };

	run(307, reads(3, MS));
	record_everything();
	begin_run("first", host.now.mono_ns + 20300 * MS, host.now.unix_seconds + 20.3);
	run(131, reads(5, MS));
	record_everything();
	begin_run("second", 9 * NS_PER_SECOND, 1798001000);
	/* This time /data is not the first filesystem. */
	host_unmount(data);
	snprintf(data->uuid, sizeof(data->uuid), "another");
	data = mount_on("/data", 0);
	snprintf(data->uuid, sizeof(data->uuid), "uuid-1");
	run(45, reads(11, MS));
	record_everything();
	open_source("");
	assert_reads("'window':2000", 307 * 3 + 131 * 5 + 45 * 11, 307 + 131 + 45);
	assert_reads("'window':2000,'step':60", 307 * 3 + 131 * 5 + 45 * 11, 307 + 131 + 45);
	assert_reads("'start':1798000000,'end':1798000120", 120 * 3, 120);
	assert_true(
		names_gap(ask_files(&query_method, "{" DATA_READS ",'window':700}"), "rebooted"));
	assert_null(call_files(&query_method, "{" DATA_READS ",'start':1798000700,'window':60}",
			       &error));
	assert_non_null(strstr(error.message, "because the host was rebooted"));
	rpc_error_clear(&error);
	assert_text(ask_files(&why_method, "{'start':1798000700,'window':60}"), "verdict",
		    "unknown");
}

static void a_clock_that_is_set_loses_and_reorders_nothing(void **state)
{
	const double boots[] = { 1798000000, 86400, 1798009000, 1798004000 };
	const cJSON *point;
	double last = 0;

	for (uint32_t i = 0; i < ARRAY_SIZE(boots); i++) {
		begin_run((char[]){ (char)('a' + i), 0 }, 9 * NS_PER_SECOND, boots[i] + 1e7);
		run(120, reads(2 * i + 1, MS));
		record_everything();
		host.now.unix_seconds -= 1e7;
		run(120, reads(2 * i + 2, MS));
		record_everything();
	}
	open_source("");
	assert_reads("'window':10000", 120 * 36, 8 * 120);
	cJSON_ArrayForEach (
		point, json_field(only_row(ask_files(&query_method,
						     "{" DATA_READS ",'window':10000,'step':120}")),
				  "points"))
		if (json_number(point, "count") > 0)
			assert_field(point, "count", 120 * ++last);
	assert_near(last, 8, 0);
}

static void a_long_span_is_read_in_hours_and_a_short_one_from_few_files(void **state)
{
	for (int day = 0; day < 4; day++) {
		for (int step = 0; step < 720; step++) {
			make_calls(reads(13, MS));
			host_tick_after(120 * NS_PER_SECOND);
		}
		record_everything();
	}
	/* The reader would name this damage if it read the file. */
	char name[32];

	snprintf(name, sizeof(name), "%u" ARCHIVE_SUFFIX, file_count - 10);
	write_file(name, "junk", 4, O_APPEND);
	open_source("");
	assert_reads("'start':1798120000,'window':600", 5 * 13, 600);
	assert_int_equal(shelf.source->damage.length, 0);
	assert_reads("'window':400000", 4 * 720 * 13, 4 * 86400);
	assert_true(BUFFER_COUNT(&shelf.source->damage, struct damage) == 1 &&
		    shelf.replay->recording->store->levels[2].count < 30);
	assert_reads("'start':1798120000,'window':600", 5 * 13, 600);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, make_folder, remove_folder)
	const struct CMUnitTest tests[] = {
		TEST(a_capture_answers_as_the_daemon_did),
		TEST(a_capture_has_what_was_folded),
		TEST(each_follower_gets_only_the_filesystems_that_changed),
		TEST(an_archive_answers_so_at_the_resolution_kept),
		TEST(part_of_the_history_can_be_saved),
		TEST(overlapping_files_count_each_second_once),
		TEST(a_folder_may_change_while_it_is_read),
		TEST(anonymizing_leaves_no_name_in_any_field),
		TEST(counts_add_up_across_a_restart_and_a_reboot),
		TEST(a_clock_that_is_set_loses_and_reorders_nothing),
		TEST(a_long_span_is_read_in_hours_and_a_short_one_from_few_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
