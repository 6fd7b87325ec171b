// SPDX-License-Identifier: MIT
/* The hourly files of a real recorder, on simulated time: they answer as the other files do. */
#include <glob.h>

#include "daemon/helper/verdicts.h"
#include "tests/unit/archives.h"
#include "tests/unit/simulated_daemon.h"

#define HOUR 3600
#define STEP 120
#define READS_TO_AN_HOUR (13 * HOUR / STEP)
#define ALL "'window':1000000"
#define HOURLY "*-hours.iolens"
#define COARSE "*Z.iolens"

static struct recorder recorder;

static void start_recorder(uint64_t keep_hours)
{
	struct retention limits = retention_defaults();

	limits.min_free_bytes = 0;
	limits.keep_ns = keep_hours * HOUR * NS_PER_SECOND;
	recorder_start(&recorder, folder, limits);
}

static int begin(void **state)
{
	make_folder(state);
	start_recorder(720);
	return 0;
}

static int end(void **state)
{
	recorder_end(&recorder);
	return remove_folder(state);
}

static void pass_steps(unsigned steps, uint64_t read_ns)
{
	while (steps--) {
		make_calls(reads(13, read_ns));
		host_tick_after(STEP * NS_PER_SECOND);
	}
}

static void record_hours(unsigned hours)
{
	while (hours--) {
		pass_steps(HOUR / STEP, MS);
		recorder_round(&recorder);
	}
}

/* An hour with 20 slow seconds, ten minutes in. Returns when they began. */
static double record_incident(void)
{
	run(600, reads(4, MS));

	double start = host.now.unix_seconds;

	run(20, reads(4, 200 * MS));
	run(HOUR - 620, reads(4, MS));
	recorder_round(&recorder);
	return start;
}

/* Its name lasts until the next call. */
static const char *file_like(const char *pattern, size_t index)
{
	static char name[64];
	glob_t found = { 0 };

	glob(path_of(pattern), 0, NULL, &found);
	assert_true(index < found.gl_pathc);
	snprintf(name, sizeof(name), "%s", strrchr(found.gl_pathv[index], '/') + 1);
	globfree(&found);
	return name;
}

static void assert_reads(const char *span, double count, double covered)
{
	const cJSON *answer = ask_files(&query_method,
					"{'metric':'fs.latency',%s,"
					"'where':{'app':'db'}}",
					span);

	assert_field(only_row(answer), "count", count);
	assert_field(answer, "covered", covered);
}

static const cJSON *verdicts(const char *span)
{
	struct rpc_error error = { 0 };
	struct buffer out = { 0 };
	char *text = xasprintf("{%s}", span);
	cJSON *params = parse_params(text);

	assert_int_equal(verdicts_put(shelf.source, params, &out, &error), 0);
	cJSON_Delete(params);
	free(text);
	return read_answer(buffer_take_text(&out), &error);
}

static void a_long_span_needs_no_other_file_and_a_short_one_no_hourly_one(void **state)
{
	record_hours(60);
	pass_steps(7, MS);
	recorder_round(&recorder);
	/* The reader would name the damage if it read these. */
	write_file(file_like(COARSE, 30), "junk", 4, O_APPEND);
	open_source("");
	assert_reads(ALL, 60 * READS_TO_AN_HOUR + 7 * 13, 60 * HOUR + 7 * STEP);
	assert_int_equal(shelf.source->damage.length, 0);

	write_file(file_like(HOURLY, 0), "junk", 4, O_APPEND);
	open_source("");
	assert_reads("'start':1798036000,'window':600", 5 * 13, 600);
	assert_int_equal(shelf.source->damage.length, 0);
}

static void the_other_files_make_up_for_a_lost_or_damaged_one(void **state)
{
	record_hours(75);

	struct buffer file = read_file(file_like(HOURLY, 0));

	memset(file.data + file.length / 2, 0, 64);
	write_file(file_like(HOURLY, 0), file.data, file.length, O_TRUNC);
	buffer_release(&file);
	unlink(path_of(file_like(HOURLY, 1)));
	open_source("");
	assert_reads(ALL, 75 * READS_TO_AN_HOUR, 75 * HOUR);
}

static void an_hourly_file_can_be_read_alone(void **state)
{
	record_hours(30);
	open_source(file_like(HOURLY, 0));
	assert_reads(ALL, 24 * READS_TO_AN_HOUR, 24 * HOUR);
}

static void runs_are_joined_with_their_last_minutes(void **state)
{
	record_hours(30);
	pass_steps(11, MS);
	recorder_round(&recorder);
	begin_run("second", 90 * NS_PER_SECOND, host.now.unix_seconds + 500);
	record_hours(30);
	open_source("");
	assert_reads(ALL, 60 * READS_TO_AN_HOUR + 11 * 13, 60 * HOUR + 11 * STEP);
	assert_true(shelf.replay->abridged);
	assert_int_equal(size_of(verdicts(ALL), "hours"), 60);
}

static void an_hour_that_lost_its_apps_is_read_from_the_other_files(void **state)
{
	record_hours(25);
	store_set_budget(host.recording->store, 1);
	for (unsigned step = 0; step < HOUR / STEP; step++) {
		make_calls(reads(13, MS));
		store_set_budget(host.recording->store, step == 10 ? 1 : 32 * MIB);
		host_tick_after(STEP * NS_PER_SECOND);
		recorder_round(&recorder);
	}
	record_hours(25);
	open_source("");

	double count = json_number(only_row(ask_files(&query_method, "{'metric':'fs.latency'," ALL
								     ",'where':{'app':'db'}}")),
				   "count");

	assert_in_range(count, 51 * READS_TO_AN_HOUR - 13, 51 * READS_TO_AN_HOUR);
}

static void slow_calls_come_from_all_files(void **state)
{
	record_hours(30);
	pass_steps(HOUR / STEP, 50 * MS);
	for (unsigned step = 0; step < HOUR / STEP; step++) {
		pass_steps(1, 50 * MS);
		recorder_round(&recorder);
	}
	record_hours(30);
	open_source("");
	ask_files(&why_method, "{" ALL "}");
	assert_true(size_of(ask_files(&slow_method, "{" ALL ",'limit':1000}"), "calls") >=
		    5 * HOUR / STEP);
}

static void each_hour_has_its_verdict_once_and_on_todays_clock(void **state)
{
	record_hours(3);

	double start = record_incident();

	recorder_end(&recorder);
	start_recorder(720);
	host.now.unix_seconds += 1000;
	record_hours(2);
	open_source("");

	const cJSON *answer = verdicts(ALL), *hour = item_of(answer, "hours", 3);
	const cJSON *finding = item_of(hour, "findings", 0);

	assert_int_equal(size_of(answer, "hours"), 6);
	for (int i = 0; i < 6; i++)
		assert_int_equal(size_of(item_of(answer, "hours", i), "findings"), i == 3);
	assert_near(json_number(hour, "start"), start + 1000 - 600, 0.01);
	assert_near(json_number(finding, "since"), start + 1000, 0.01);
	assert_near(json_number(finding, "end"), start + 1020, 0.01);
	assert_text(finding, "mount", "/data");
	assert_text(finding, "cause", "disk");
	assert_text(item_of(finding, "waiters", 0), "app", "db");
	assert_int_equal(size_of(verdicts("'window':100"), "hours"), 1);
}

static void an_hour_with_a_gap_has_no_verdict(void **state)
{
	record_hours(1);
	host_switch(COLLECTOR_FS, false);
	host_switch(COLLECTOR_WAITS, false);
	host_tick_after(STEP * NS_PER_SECOND);
	host_switch(COLLECTOR_FS, true);
	host_switch(COLLECTOR_WAITS, true);
	record_hours(2);
	open_source("");

	const cJSON *answer = verdicts(ALL);

	assert_int_equal(size_of(answer, "hours"), 2);
	assert_near(json_number(item_of(answer, "hours", 1), "start"), 1798000000 + 2 * HOUR, 0.01);
}

static void hourly_files_go_by_age_and_not_before_their_hours(void **state)
{
	recorder_end(&recorder);
	start_recorder(64);
	record_hours(100);
	open_source("");

	const cJSON *answer = verdicts(ALL);

	assert_in_range(size_of(answer, "hours"), 64, 64 + 64 / 16 + 2);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
	const struct CMUnitTest tests[] = {
		TEST(a_long_span_needs_no_other_file_and_a_short_one_no_hourly_one),
		TEST(the_other_files_make_up_for_a_lost_or_damaged_one),
		TEST(an_hourly_file_can_be_read_alone),
		TEST(runs_are_joined_with_their_last_minutes),
		TEST(an_hour_that_lost_its_apps_is_read_from_the_other_files),
		TEST(slow_calls_come_from_all_files),
		TEST(each_hour_has_its_verdict_once_and_on_todays_clock),
		TEST(an_hour_with_a_gap_has_no_verdict),
		TEST(hourly_files_go_by_age_and_not_before_their_hours),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
