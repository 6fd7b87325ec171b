// SPDX-License-Identifier: MIT
/* Files and processes: bounded, within their stated error, and the same later and from files. */
#include "tests/unit/archives.h"

#define SUBJECTS 200000
#define AT_FIRST "'start':1798000000,'end':1798000120"

static const struct method *const methods[USAGE_OF_COUNT] = { &files_method, &processes_method };
static const char *const numbers[USAGE_OF_COUNT] = { "inode", "pid" };
static uint64_t true_ns[SUBJECTS], total_ns;

/* File `number` is used by the process of that number. */
static void use(const struct filesystem *fs, const char *app, uint32_t number, uint64_t ns)
{
	char *path = xasprintf("%s/d%u/f%u", fs->mount, number % 3, number);
	char *cgroup = xasprintf("/%s", app);
	struct usage_entry entry = {
		.kind = USAGE_NAMED,
		.fsid = fs->fsid,
		.number = number,
		.lifetime = 1,
		.part = number,
		.cgroup = cgroup,
		.app = app,
		.name = path,
		.figures = { .of = { [USAGE_TIME] = ns, [USAGE_CALLS] = 1, [USAGE_BLOCKED] = ns },
			     .blocked_ns[CAUSE_DISK] = ns },
	};

	for (enum usage_of of = 0; of < USAGE_OF_COUNT; of++)
		usage_note(&host.recording->usage[of], of, &entry);
	true_ns[number] += ns;
	total_ns += ns;
	free(cgroup);
	free(path);
}

static int begin(void **state)
{
	memset(true_ns, 0, sizeof(true_ns));
	total_ns = 0;
	return make_folder(state);
}

/* Ten that are heavy in sum though often light in a second, among many that are used once. */
static void live_in_a_crowd(unsigned seconds, unsigned each_second)
{
	for (uint32_t next = 100; seconds--; host_ticks(1)) {
		for (uint32_t heavy = 1; heavy <= 10; heavy++)
			use(data, "db", heavy, seconds % 2 ? (12 - heavy) * 10 * MS : US);
		for (unsigned i = 0; i < each_second; i++)
			use(data, "make", 100 + next++ % (SUBJECTS - 100),
			    1 + random_below(100 * US));
	}
}

static void assert_within_error(enum usage_of of, const cJSON *answer)
{
	double error = json_number(json_field(answer, "max_error"), "time");
	const cJSON *row;

	assert_true(error > 0 && error < (double)true_ns[10] / 10);
	assert_near(sum_over(answer, usage_of_words[of], "time"), total_ns, 0);
	for (int rank = 0; rank < 10; rank++)
		assert_field(item_of(answer, usage_of_words[of], rank), numbers[of], rank + 1);
	cJSON_ArrayForEach (row, json_field(answer, usage_of_words[of]))
		if (json_field(row, numbers[of]))
			assert_near((double)true_ns[(size_t)json_number(row, numbers[of])] -
					    json_number(row, "time"),
				    error / 2, error / 2);
}

static void the_heaviest_stay_within_the_error_for_a_day(void **state)
{
	live_in_a_crowd(120, 1000);
	for (int hour = 0; hour < 24; hour++, host_ticks(3600))
		for (enum usage_of of = 0; of < USAGE_OF_COUNT; of++)
			assert_within_error(of,
					    ask_method(methods[of], "{" AT_FIRST ",'limit':500}"));
	host_ticks(3 * 3600);
	assert_method_refused(&files_method, "{" AT_FIRST "}", RPC_NOT_MEASURED, "");
}

static void a_tick_of_any_size_is_bounded(void **state)
{
	for (uint32_t number = 1; number <= 100000; number++) {
		char app[16];

		snprintf(app, sizeof(app), "a%u", number);
		use(data, app, number % 2 ? number : 2, US);
		assert_true(usage_count(&host.recording->usage->open) <= 8192);
	}
	host_ticks(1);
	assert_true(host.recording->usage->bytes < 256 << 10);

	const cJSON *answer = ask_method(&files_method, "{}");

	assert_near(sum_over(answer, "files", "calls"), 100000, 0);
	assert_field(item_of(answer, "files", 0), "calls", 50000);
}

static void history_keeps_to_its_budget_and_loses_no_sum(void **state)
{
	live_in_a_crowd(1200, 100);
	for (enum usage_of of = 0; of < USAGE_OF_COUNT; of++) {
		assert_true(host.recording->usage[of].bytes <= USAGE_BUDGET_BYTES);
		assert_within_error(of, ask_method(methods[of], "{'window':1200}"));
	}
}

static void a_busy_filesystem_or_app_crowds_out_no_other(void **state)
{
	for (uint32_t number = 100; number < 1000; number++)
		use(data, "make", number, MS);
	use(data, "db", 1, US);
	use(logs, "make", 2, US);
	host_ticks(1);

	const cJSON *answer = ask_method(&files_method, "{'where':{'mount':'/logs'}}");

	assert_field(item_of(answer, "files", 0), "inode", 2);
	assert_field(json_field(answer, "max_error"), "time", 0);
	assert_field(item_of(ask_method(&files_method, "{'where':{'app':'db'}}"), "files", 0),
		     "inode", 1);
	answer = ask_method(&files_method, "{'by':'dir','where':{'app':'make','mount':'/data'}}");
	assert_int_equal(size_of(answer, "files"), 3);
	assert_field(item_of(answer, "files", 2), "calls", 300);
}

static void processes_say_when_waits_were_not_seen(void **state)
{
	use(data, "db", 1, MS);
	host_ticks(5);
	assert_false(names_gap(ask_method(&processes_method, "{}"), "waits outside"));
	host_switch(COLLECTOR_WAITS, false);
	host_ticks(5);
	assert_true(names_gap(ask_method(&processes_method, "{}"), "waits outside"));
}

static char *text_of(char *text, const struct rpc_error *error)
{
	if (!text)
		fail_msg("%s", error->message);
	return text;
}

static void few_are_exact_an_hour_later_and_from_files(void **state)
{
	struct rpc_error error = { 0 };
	char *first[USAGE_OF_COUNT];

	for (int second = 0; second < 120; second++, host_ticks(1))
		use(second % 2 ? data : logs, "db", 1 + second % 6, (1 + second) * US);
	for (enum usage_of of = 0; of < USAGE_OF_COUNT; of++)
		first[of] = text_of(call_method(methods[of], "{" AT_FIRST "}", &error), &error);
	for (int second = 0; second < 3600; second++, host_ticks(1))
		use(data, "db", 1, US);
	record_everything();
	save_as("capture", (struct capture){ 0 });
	for (enum usage_of of = 0; of < USAGE_OF_COUNT; of++) {
		for (int source = 0; source < 3; source++) {
			if (source)
				open_source(source == 1 ? "" : "capture");

			char *later = text_of((source ? call_files : call_method)(
						      methods[of], "{" AT_FIRST "}", &error),
					      &error);

			assert_string_equal(later, first[of]);
			free(later);
		}
		assert_field(json_field(ask_files(methods[of], "{'window':4000}"), "total"),
			     "calls", 3720);
		free(first[of]);
	}
}

/* Of a finding in which a backup slows a database. `main_share` is of the victim's time. */
static const cJSON *find_backup(uint64_t main_share, const char *more)
{
	run(120, reads(50, 200 * US));
	for (int second = 0; second < 30; second++) {
		use(data, "db", 3, main_share * 8 * MS);
		for (uint32_t number = 20; number < 24; number++)
			use(data, "db", number, (100 - main_share) * 2 * MS);
		use(apart, "backup", 6, 900 * MS);
		use(logs, "backup", 9, 500 * MS);
		run(1, reads(20, 40 * MS), bulk_writes("backup", logs));
	}
	return item_of(ask_method(&why_method, "{'where':{'mount':'/data'}%s}", more), "findings",
		       0);
}

static void why_names_the_main_files_and_processes(void **state)
{
	const cJSON *finding = find_backup(80, "");
	char *lines = json_print_exact(json_field(finding, "lines"));

	assert_text(item_of(finding, "waiters", 0), "path", "/data/d0/f3");
	assert_field(item_of(finding, "neighbours", 0), "pid", 9);
	assert_non_null(strstr(lines, "Victim: db, mostly pid 3, on /data/d0/f3."));
	assert_non_null(strstr(lines, "Culprit: backup, mostly pid 9, on /logs/d0/f9."));
	free(lines);
}

static void why_names_none_that_has_under_half(void **state)
{
	const cJSON *waiter = item_of(find_backup(40, ""), "waiters", 0);

	assert_no_data(waiter, "path");
	assert_no_data(waiter, "pid");
}

static void why_names_none_when_redacted(void **state)
{
	char *text = json_print_exact(find_backup(80, ",'redact':true"));

	assert_null(strstr(text, "/d0/"));
	assert_null(strstr(text, "mostly"));
	free(text);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, remove_folder)
	const struct CMUnitTest tests[] = {
		TEST(the_heaviest_stay_within_the_error_for_a_day),
		TEST(a_tick_of_any_size_is_bounded),
		TEST(history_keeps_to_its_budget_and_loses_no_sum),
		TEST(a_busy_filesystem_or_app_crowds_out_no_other),
		TEST(processes_say_when_waits_were_not_seen),
		TEST(few_are_exact_an_hour_later_and_from_files),
		TEST(why_names_the_main_files_and_processes),
		TEST(why_names_none_that_has_under_half),
		TEST(why_names_none_when_redacted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
