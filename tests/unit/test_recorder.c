// SPDX-License-Identifier: MIT
/* What the recorder keeps and deletes over hours, on simulated time, in a real folder. */
#include <fcntl.h>
#include <glob.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/archive/frames.h"
#include "tests/unit/incidents.h"
#include "tests/unit/simulated_daemon.h"

#define HOUR 3600
#define YEAR (365 * 24.0 * HOUR)
#define ANY "*.iolens"
#define COARSE "*Z.iolens"
#define TAILS "*-tail.iolens"
#define DETAIL "*-detail.iolens"

static struct recorder recorder;
static struct retention limits;
static char folder[64];

/* What some files hold of one run, in seconds from its start. */
struct held {
	size_t files;
	uint64_t bytes;
	int64_t start, end;
	int64_t seconds; /* of all pages: end - start, unless there are holes or doubles */
};

static int64_t second_of(int64_t ns)
{
	return (ns - (int64_t)store_start_ns(host.recording->store)) / (int64_t)NS_PER_SECOND;
}

static void add_file(struct held *held, const char *path, unsigned run)
{
	int fd = open(path, O_RDONLY);
	struct frame_reader *reader = frame_reader_new(fd);
	enum frame_outcome outcome;
	struct frame frame;

	held->files++;
	while ((outcome = frame_next(reader, &frame)) != FRAME_NO_MORE) {
		assert_int_equal(outcome, FRAME_SOUND);
		held->bytes += frame.bytes;
		if (strcmp(frame.head.kind, "records") != 0 ||
		    strtoul(frame.head.instance, NULL, 16) != run)
			continue;
		held->start = MIN(held->start, second_of(frame.head.start_ns));
		held->end = second_of(frame.head.end_ns);
		held->seconds += held->end - second_of(frame.head.start_ns);
	}
	frame_reader_free(reader);
	close(fd);
}

static glob_t matching(const char *pattern)
{
	char *path = xasprintf("%s/%s", folder, pattern);
	glob_t found = { 0 };

	glob(path, 0, NULL, &found);
	free(path);
	return found;
}

/* `end` is that of the last by name, so files out of order show. */
static struct held held_of(const char *pattern, unsigned run)
{
	struct held held = { .start = INT64_MAX };
	glob_t found = matching(pattern);

	for (size_t i = 0; i < found.gl_pathc; i++)
		add_file(&held, found.gl_pathv[i], run);
	globfree(&found);
	return held;
}

static void assert_holds_once(const char *pattern, int64_t start, int64_t end)
{
	struct held held = held_of(pattern, 1);

	assert_int_equal(held.start, start);
	assert_int_equal(held.end, end);
	assert_int_equal(held.seconds, end - start);
}

static void restart_recorder(void)
{
	recorder_end(&recorder);
	recorder_start(&recorder, folder, limits);
}

static int begin(void **state)
{
	strcpy(folder, "/dev/shm/iolens-test-XXXXXX");
	start(state);
	host_name_run(1);
	limits = retention_defaults();
	limits.min_free_bytes = 0;
	recorder_start(&recorder, mkdtemp(folder), limits);
	return 0;
}

static int end(void **state)
{
	glob_t found = matching("*");

	recorder_end(&recorder);
	for (size_t i = 0; i < found.gl_pathc; i++)
		remove(found.gl_pathv[i]);
	globfree(&found);
	host_stop();
	return rmdir(folder);
}

static void record_for(unsigned seconds, unsigned every, uint64_t read_ns)
{
	for (; seconds; seconds -= every) {
		run(every, reads(4, read_ns));
		recorder_round(&recorder);
	}
}

static void record_hours(unsigned hours)
{
	record_for(hours * HOUR, 600, 100 * US);
}

static void each_second_is_kept_once_and_tails_go(void **state)
{
	for (unsigned seconds = 43; seconds < 3000; seconds += 43) {
		record_for(43, 43, 100 * US);
		if (seconds % 7 == 0)
			restart_recorder();
		if (seconds < 120)
			continue;
		assert_holds_once(COARSE, 0, seconds / 120 * 120);
		assert_int_equal(held_of(TAILS, 1).end, seconds);
		assert_in_range(held_of(TAILS, 1).start, MAX(seconds, 900) - 900,
				seconds / 120 * 120);
	}
	assert_int_equal(held_of(DETAIL, 1).files, 0);
}

static void the_last_tail_of_a_run_stays(void **state)
{
	record_for(200, 50, 100 * US);
	start(state);
	host_name_run(2);
	record_hours(1);
	restart_recorder();
	record_hours(1);
	assert_holds_once(TAILS, 0, 200);
	assert_int_equal(held_of(COARSE, 2).seconds, 2 * HOUR);
}

static void a_long_absence_leaves_no_hole(void **state)
{
	record_for(600, 50, 100 * US);
	record_for(3 * HOUR, 3 * HOUR, 100 * US);
	assert_holds_once(COARSE, 0, 3 * HOUR + 600);
	assert_in_range(held_of(TAILS, 1).seconds, 0, 600);
}

static void rounds_fall_on_the_tails_steps(void **state)
{
	record_for(127, 127, 100 * US);
	assert_int_equal(recorder_pause_ns(&recorder), 43 * NS_PER_SECOND);
	record_for(43, 43, 100 * US);
	assert_int_equal(recorder_pause_ns(&recorder), 50 * NS_PER_SECOND);
}

static void detail_surrounds_a_finding_and_ends(void **state)
{
	record_for(1000, 50, 100 * US);
	record_for(20, 20, 200 * MS);
	assert_in_range(held_of(DETAIL, 1).start, 930, 940);
	assert_int_equal(held_of(DETAIL, 1).end, 1020);
	record_for(1000, 50, 100 * US);

	struct held detail = held_of(DETAIL, 1);

	assert_in_range(detail.end, 1080, 1130);
	assert_int_equal(detail.seconds, detail.end - detail.start);
}

static void lasting_trouble_has_detail_at_both_ends(void **state)
{
	record_for(600, 50, 100 * US);
	record_for(HOUR, 50, 200 * MS);
	record_for(600, 50, 100 * US);

	struct held detail = held_of(DETAIL, 1);

	assert_in_range(detail.start, 530, 540);
	assert_in_range(detail.end, HOUR + 630, HOUR + 900);
	assert_in_range(detail.seconds, 600, 1400);
}

static void frequent_findings_are_rationed_but_not_a_worse_one(void **state)
{
	for (unsigned i = 0; i < 24; i++) {
		record_for(50, 50, 20 * MS);
		record_for(250, 50, 100 * US);
	}

	struct held before = held_of(DETAIL, 1);

	assert_in_range(before.seconds, 1800, 2400);
	record_for(50, 50, 20 * MS);
	assert_int_equal(held_of(DETAIL, 1).seconds, before.seconds);
	record_for(50, 50, 240 * MS);
	assert_int_equal(held_of(DETAIL, 1).end, 7300);
}

static void old_files_go_by_age(void **state)
{
	limits.keep_ns = 4 * HOUR * NS_PER_SECOND;
	for (unsigned i = 0; i < 2; i++) {
		restart_recorder();
		record_hours(4);
	}

	int64_t start = held_of(COARSE, 1).start;

	assert_in_range(start, 3 * HOUR, 4 * HOUR);
	assert_holds_once(COARSE, start, 8 * HOUR);
}

static void a_wrong_clock_deletes_and_reorders_nothing(void **state)
{
	static const double jumps[] = { YEAR, -3 * YEAR, 10 * YEAR, -8 * YEAR };

	limits.keep_ns = 10 * HOUR * NS_PER_SECOND;
	for (size_t i = 0; i < ARRAY_SIZE(jumps); i++) {
		restart_recorder();
		record_hours(1);
		host.now.unix_seconds += jumps[i];
		record_hours(1);
	}
	assert_holds_once(COARSE, 0, 8 * HOUR);
}

static void old_files_go_by_size_and_strangers_stay(void **state)
{
	static const char *const strangers[] = { "0000000000-20200101T000000Z.iolens.bak",
						 "0000000000-20200101T000000Z-mine.iolens",
						 "0-ticket.iolens" };
	int fd = open(folder, O_RDONLY);

	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++)
		close(openat(fd, strangers[i], O_CREAT | O_WRONLY, 0600));
	assert_int_equal(symlinkat(strangers[0], fd, "0000000000-20200101T000001Z.iolens"), 0);
	limits.max_bytes = 128 << 10;
	restart_recorder();
	for (unsigned hour = 0; hour < 8; hour++) {
		record_hours(1);
		assert_in_range(held_of(ANY, 1).bytes, 1, limits.max_bytes);
	}
	assert_in_range(held_of(COARSE, 1).start, 1, 7 * HOUR);
	assert_holds_once(COARSE, held_of(COARSE, 1).start, 8 * HOUR);
	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++)
		assert_int_equal(faccessat(fd, strangers[i], F_OK, 0), 0);
	assert_int_equal(faccessat(fd, "0000000000-20200101T000001Z.iolens", F_OK, 0), 0);
	close(fd);
}

static void detail_goes_before_the_coarse_steps(void **state)
{
	record_for(600, 50, 100 * US);
	for (unsigned i = 0; i < 8; i++) {
		record_for(50, 50, 200 * MS);
		record_for(250, 50, 100 * US);
	}

	struct held detail = held_of(DETAIL, 1);

	assert_true(detail.bytes > held_of(ANY, 1).bytes / 2);
	limits.max_bytes = folder_bytes(&recorder.folder);
	restart_recorder();
	record_for(50, 50, 100 * US);
	assert_true(held_of(DETAIL, 1).start > detail.start);
	assert_holds_once(COARSE, 0, 3000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_second_is_kept_once_and_tails_go),
		TEST(the_last_tail_of_a_run_stays),
		TEST(a_long_absence_leaves_no_hole),
		TEST(rounds_fall_on_the_tails_steps),
		TEST(detail_surrounds_a_finding_and_ends),
		TEST(lasting_trouble_has_detail_at_both_ends),
		TEST(frequent_findings_are_rationed_but_not_a_worse_one),
		TEST(old_files_go_by_age),
		TEST(a_wrong_clock_deletes_and_reorders_nothing),
		TEST(old_files_go_by_size_and_strangers_stay),
		TEST(detail_goes_before_the_coarse_steps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
