// SPDX-License-Identifier: MIT
/* The watcher on a simulated host: what a subscriber is told, and how seldom `why` is asked. */
#include "daemon/answers/watch/watcher.h"
#include "tests/unit/incidents.h"

#define MOST_SUBSCRIBERS 8

static struct watcher *watcher;
static unsigned int looks;

static struct listener {
	void *state;
	cJSON *events;
	bool deaf;
} listeners[MOST_SUBSCRIBERS];
static size_t listener_count;

static void pull(struct listener *listener)
{
	struct request request = { .now = host.now, .recording = host.recording };

	while (!listener->deaf) {
		struct rpc_error error = { 0 };
		struct reply reply = { 0 };

		if (findings_topic.next(listener->state, &request, &reply, &error)) {
			cJSON *refusal = cJSON_CreateObject();

			cJSON_AddStringToObject(refusal, "event", "error");
			cJSON_AddItemToArray(listener->events, refusal);
			rpc_error_clear(&error);
		}
		if (!reply.result.length)
			return;
		cJSON_AddItemToArray(listener->events,
				     json_parse_exact(reply.result.data, reply.result.length));
		buffer_release(&reply.result);
	}
}

static struct listener *subscribe(const char *params)
{
	struct listener *listener = &listeners[listener_count++];
	cJSON *json = parse_params(params);
	struct request request = { .params = json, .now = host.now, .recording = host.recording };
	struct rpc_error error = { 0 };

	*listener = (struct listener){ .events = cJSON_CreateArray() };
	assert_int_equal(findings_topic.open(&request, &listener->state, &error), 0);
	cJSON_Delete(json);
	pull(listener);
	return listener;
}

static void after_tick(void)
{
	looks += watcher_tick(watcher, host.now);
	while (watcher_work(watcher))
		continue;
	for (size_t i = 0; i < listener_count; i++)
		pull(&listeners[i]);
}

#define watch(seconds, ...)                                                                        \
	for (unsigned left = (seconds); left; left--, after_tick())                                \
	run(1, __VA_ARGS__)

static struct load well(void)
{
	return reads(200, 200 * US);
}

static struct load slow(enum cause cause)
{
	struct load load = reads(12, 80 * MS);

	load.cause = cause;
	return load;
}

static int start_watching(void **state)
{
	start(state);
	watcher = watcher_new(host.recording);
	watch(120, well());
	looks = 0;
	return 0;
}

static int stop_watching(void **state)
{
	for (; listener_count; listener_count--) {
		findings_topic.close(listeners[listener_count - 1].state);
		cJSON_Delete(listeners[listener_count - 1].events);
	}
	watcher_free(watcher);
	return stop_host(state);
}

static const cJSON *event_of(const struct listener *listener, int index)
{
	return cJSON_GetArrayItem(listener->events, index);
}

static void assert_told(const struct listener *listener, const char *expected)
{
	char told[512] = "";
	const cJSON *event;

	cJSON_ArrayForEach (event, listener->events)
		snprintf(told + strlen(told), sizeof(told) - strlen(told), "%s%s", *told ? " " : "",
			 json_text(event, "event"));
	assert_string_equal(told, expected);
}

static int open_count(void)
{
	return size_of(ask_method(&findings_method, "{}"), "findings");
}

static void a_finding_opens_changes_and_ends_under_one_id(void **state)
{
	struct listener *all = subscribe("{}");
	double began = host.now.unix_seconds;

	watch(4, slow(CAUSE_DISK));
	assert_told(all, "open");
	assert_near(json_number(event_of(all, 0), "since"), began, 1);
	assert_text(event_of(all, 0), "mount", "/data");
	assert_text(event_of(all, 0), "cause", "disk");
	watch(400, slow(CAUSE_DISK));
	assert_told(all, "open");
	watch(30, slow(CAUSE_LOCK));
	assert_told(all, "open change");
	assert_text(event_of(all, 1), "cause", "lock");
	assert_int_equal(open_count(), 1);

	double ended = host.now.unix_seconds;

	watch(25, well());
	assert_told(all, "open change end");
	assert_near(json_number(event_of(all, 2), "seen"), ended, 3);
	assert_flag(event_of(all, 2), "measured", true);
	assert_text(event_of(all, 1), "id", json_text(event_of(all, 0), "id"));
	assert_text(event_of(all, 2), "id", json_text(event_of(all, 0), "id"));
	assert_int_equal(open_count(), 0);
	watch(200, well());
	assert_told(all, "open change end");
}

static void pauses_and_close_causes_do_not_make_it_flap(void **state)
{
	struct listener *all = subscribe("{}");

	for (int turn = 0; turn < 60; turn++) {
		struct load disk = slow(CAUSE_DISK), lock = slow(CAUSE_LOCK);

		disk.count = 5 + random_below(3);
		lock.count = 5 + random_below(3);
		watch(1 + random_below(6), disk, lock);
		watch(random_below(12), well());
	}
	assert_told(all, "open");
}

static void a_trouble_that_keeps_coming_back_becomes_one_finding(void **state)
{
	struct listener *all = subscribe("{}");

	for (int turn = 0; turn < 20; turn++) {
		watch(5, slow(CAUSE_DISK));
		watch(45, well());
	}
	assert_told(all, "open end open end open");
	assert_string_not_equal(json_text(event_of(all, 0), "id"),
				json_text(event_of(all, 2), "id"));
}

static void a_short_stall_is_told_once(void **state)
{
	struct listener *all = subscribe("{}");

	watch(1, reads(1, 2500 * MS));
	watch(300, reads(100, 300 * US), bulk_writes("backup", apart));
	assert_told(all, "open end");
}

static void a_steady_host_is_looked_at_seldom_and_a_fast_one_never(void **state)
{
	struct listener *all = subscribe("{}");
	struct load commits = { "db", logs, OP_FSYNC, IO_NONE, .cause = CAUSE_DISK };

	watch(600, well());
	assert_int_equal(looks, 0);
	for (int second = 0; second < 2100; second++) {
		looks = second == 300 ? 0 : looks;
		commits.count = 20 + random_below(30);
		commits.each_ns = 3 * MS + random_below(4 * MS);
		watch(1, well(), commits);
	}
	assert_in_range(looks, 5, 7);
	assert_told(all, "");
	watch(4, slow(CAUSE_DISK), commits);
	assert_told(all, "open");
}

static void each_subscriber_is_told_of_its_own(void **state)
{
	struct listener *here = subscribe("{'where':{'mount':'/data','op':'read','app':'db'}}");
	struct listener *others[] = {
		subscribe("{'where':{'mount':'/apart'}}"),
		subscribe("{'where':{'op':'fsync'}}"),
		subscribe("{'where':{'unit':'web.service'}}"),
		subscribe("{'not':{'mount':['/data','/logs']}}"),
	};

	watch(10, slow(CAUSE_DISK));

	struct listener *late = subscribe("{}");

	assert_told(late, "open");
	watch(30, well());
	assert_told(here, "open end");
	assert_told(late, "open end");
	assert_told(subscribe("{}"), "");
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_told(others[i], "");
	assert_flag(
		json_field(json_field(json_field(event_of(here, 0), "finding"), "slow"), "longest"),
		"redacted", true);
}

static void one_that_does_not_read_still_hears_the_end(void **state)
{
	struct listener *all = subscribe("{}");
	struct load elsewhere = slow(CAUSE_DISK);

	watch(5, slow(CAUSE_DISK));
	all->deaf = true;
	watch(500, well());
	elsewhere.fs = apart;
	watch(5, elsewhere);
	all->deaf = false;
	pull(all);
	assert_told(all, "open end open");
	assert_text(event_of(all, 1), "mount", "/data");
	assert_text(event_of(all, 2), "mount", "/apart");
}

static void losing_sight_is_not_told_as_being_well(void **state)
{
	struct listener *all = subscribe("{}");

	watch(5, slow(CAUSE_DISK));
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		host_switch(id, false);
	for (int second = 0; second < 90; second++, after_tick())
		host_ticks(1);
	assert_told(all, "open error end");
	assert_flag(event_of(all, 2), "measured", false);
	assert_method_refused(&findings_method, "{}", RPC_NOT_MEASURED, "off");
}

static void wrong_filters_are_refused(void **state)
{
	assert_method_refused(&findings_method, "{'where':{'io':'direct'}}", RPC_INVALID_PARAMS,
			      "`op`");
	assert_method_refused(&findings_method, "{'where':{'mount':'/no'}}", RPC_NOT_MOUNTED,
			      "/no");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start_watching, stop_watching)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_finding_opens_changes_and_ends_under_one_id),
		TEST(pauses_and_close_causes_do_not_make_it_flap),
		TEST(a_trouble_that_keeps_coming_back_becomes_one_finding),
		TEST(a_short_stall_is_told_once),
		TEST(a_steady_host_is_looked_at_seldom_and_a_fast_one_never),
		TEST(each_subscriber_is_told_of_its_own),
		TEST(one_that_does_not_read_still_hears_the_end),
		TEST(losing_sight_is_not_told_as_being_well),
		TEST(wrong_filters_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
