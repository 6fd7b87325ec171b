// SPDX-License-Identifier: MIT
/* What goes wrong inside an answer shows in it. */
#include "tests/unit/incidents.h"

static const char *reason_for(const cJSON *answer, const char *what)
{
	const cJSON *gap;

	cJSON_ArrayForEach (gap, json_field(answer, "unmeasured"))
		if (strstr(json_text(gap, "what"), what))
			return json_text(gap, "reason");
	fail_msg("no gap is about %s: %s", what, json_print_exact(answer));
	return NULL;
}

/* More rows than one query may hold. */
static void record_a_crowd(const struct metric *metric)
{
	char app[32];

	for (unsigned i = 0; i < 20000; i++) {
		struct series_key key = { metric, data->fsid, "/crowd", app, { "read", "direct" } };

		snprintf(app, sizeof(app), "app%u", i);
		record(key, 1);
		record(key, 1ULL << 36);
	}
}

static void evidence_that_failed_is_named_and_blames_nobody(void **state)
{
	for (int second = 0; second < 20; second++) {
		record((struct series_key){ &cpu_usage_metric, 0, "/idle", .app = "bystander" },
		       900 * MS);
		if (second == 10)
			record_a_crowd(&runq_latency_metric);
		run(1,
		    (struct load){
			    .app = "db", data, OP_READ, IO_CACHED, 200, 4 * MS, 4096, CAUSE_RUNQ });
	}
	assert_int_equal(size_of(only_finding(why(20), "held", "runq"), "neighbours"), 0);
	assert_non_null(strstr(reason_for(last_answer, "runq.latency"), "too many rows"));
}

static void a_gap_gives_its_true_reason(void **state)
{
	host.recording->status.collectors[COLLECTOR_SCHED].attribution = false;
	host_switch(COLLECTOR_BLOCK, false);
	run(20,
	    (struct load){ .app = "db", data, OP_READ, IO_DIRECT, 20, 40 * MS, 4096, CAUSE_OTHER });
	host_switch(COLLECTOR_BLOCK, true);
	host_ticks(5);
	assert_non_null(strstr(reason_for(why(60), "the run queue"), "attribution is off"));
	assert_string_equal(reason_for(last_answer, "the disks"), "its collector was off");
}

static void every_gap_is_listed(void **state)
{
	char path[32];

	host.type_is_off[FS_XFS] = true;
	for (int i = 0; i < 100; i++) {
		snprintf(path, sizeof(path), "/xfs%d", i);
		host_mount(path, "xfs", FS_XFS);
	}
	host_ticks(60);
	assert_int_equal(size_of(why(60), "unmeasured"), 100);
	assert_non_null(strstr(item_of(last_answer, "summary", 1)->valuestring,
			       "/xfs11 and 88 more, because"));
}

static const struct answer *answer_of(struct query *query, struct rpc_error *error)
{
	if (query_start_plain(query, host.now, error))
		return NULL;
	while (query_work(query))
		continue;
	return query_answer(query, error);
}

static struct query *query_of(const struct metric *metric)
{
	return query_new(host.recording, metric, span_last(60, host.now));
}

static void a_condition_is_never_dropped(void **state)
{
	struct query *of_calls = query_of(&fs_latency_metric),
		     *narrowed = query_of(&fs_bytes_metric);
	struct query *heirs[] = { query_of(&fs_bytes_metric), query_of(&fs_stuck_metric),
				  query_of(&fs_bytes_metric) };
	struct rpc_error error = { 0 };

	run(1, reads(10, 200 * US));
	/* fs.bytes has no fsyncs, and must not answer with the bytes of every other call. */
	query_where(narrowed, "op", "fsync");
	assert_non_null(answer_of(narrowed, &error));
	assert_int_equal(query_row(narrowed, 0).sum, 0);

	query_where(of_calls, "op", "fsync");
	query_where(of_calls, "app", "db");
	for (int i = 0; i < 2; i++)
		filter_inherit(query_filter(heirs[i]), query_filter(of_calls), LABEL_COUNT);
	assert_non_null(answer_of(heirs[0], &error));
	assert_int_equal(query_row(heirs[0], 0).sum, 0);
	assert_null(answer_of(heirs[1], &error));
	assert_non_null(strstr(error.message, "fs.stuck has no label \"app\""));
	query_by(heirs[2], (const char *const[]){ "disk", NULL });
	assert_null(answer_of(heirs[2], &error));
	assert_int_equal(error.code, RPC_INTERNAL);

	rpc_error_clear(&error);
	query_free(of_calls);
	query_free(narrowed);
	for (size_t i = 0; i < ARRAY_SIZE(heirs); i++)
		query_free(heirs[i]);
}

static void hang(enum fs_io io, uint32_t tid, struct stuck_call *call)
{
	*call = (struct stuck_call){
		.call = { data->fsid, OP_WRITE, io, .tid = tid, .cgroup = "/db", .app = "db" },
		.since_ns = host.now.mono_ns - 3 * NS_PER_SECOND,
	};
}

static void stuck_goes_by_every_condition_or_refuses_it(void **state)
{
	struct stuck_call calls[3];

	hang(IO_DIRECT, 1, &calls[0]);
	hang(IO_BUFFERED, 2, &calls[1]);
	hang(IO_COUNT, 3, &calls[2]);
	recording_set_stuck(host.recording, calls, 3, false, host.now.mono_ns);
	host_ticks(1);
	ask_method(&stuck_method, "{'where':{'io':'direct'}}");
	assert_int_equal(size_of(last_answer, "calls"), 2);
	assert_near(sum_over(last_answer, "calls", "tid"), 1 + 3, 0);
	host.recording->status.collectors[COLLECTOR_FS].attribution = false;
	assert_method_refused(&stuck_method, "{'where':{'app':'web'}}", RPC_NOT_MEASURED,
			      "attribution");
}

static void a_call_younger_than_its_tick_has_no_age(void **state)
{
	struct stuck_call call;

	hang(IO_DIRECT, 1, &call);
	recording_set_stuck(host.recording, &call, 1, false, call.since_ns - NS_PER_SECOND);
	host_ticks(1);
	assert_field(only_row(ask("{'metric':'fs.stuck_age'}")), "max", 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop_host)
	const struct CMUnitTest tests[] = {
		TEST(evidence_that_failed_is_named_and_blames_nobody),
		TEST(a_gap_gives_its_true_reason),
		TEST(every_gap_is_listed),
		TEST(a_condition_is_never_dropped),
		TEST(stuck_goes_by_every_condition_or_refuses_it),
		TEST(a_call_younger_than_its_tick_has_no_age),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
