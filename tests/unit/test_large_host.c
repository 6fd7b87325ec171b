// SPDX-License-Identifier: MIT
/* On a large host, each answer comes in pieces, or is bounded, or is refused at once. */
#include "daemon/answers/query/pattern_index.h"
#include "proto/label.h"
#include "tests/unit/answers.h"

#define PODS 1500
#define POD_MOUNT "/var/lib/kubelet/pods/%08x-5a1e-4c0d-9b7e/volumes/kubernetes.io~csi/mount"
#define POD_CGROUP "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod%08x.slice"

static struct filesystem *data;

/* Each pod has a bind mount of /data, a tmpfs, calls of four kinds, and a slow one. */
static int start(void **state)
{
	char text[128];

	host_start(1, 32 * MIB);
	data = host_mount("/data", "ext4", FS_EXT4);
	for (unsigned pod = 0; pod < PODS; pod++) {
		snprintf(text, sizeof(text), POD_MOUNT, pod);
		filesystem_add_point(data, text, "/", pod + 1, host.now.mono_ns);
		snprintf(text, sizeof(text), "/run/secrets/%u", pod);
		host_mount(text, "tmpfs", FS_TYPE_NONE);
		snprintf(text, sizeof(text), POD_CGROUP, pod);
		for (enum fs_op op = 0; op < 4; op++)
			record((struct series_key){ &fs_latency_metric, data->fsid, text, "db",
						    .labels = { fs_op_names[op], "" } },
			       1000 + pod);
		recording_add_slow_call(
			host.recording,
			&(struct call_record){ .call = { data->fsid, .cgroup = text, .app = "db" },
					       .end_ns = host.now.mono_ns + NS_PER_MS + pod,
					       .duration_ns = NS_PER_SECOND });
	}
	host_ticks(1);
	return 0;
}

static char *random_text(const char *letters, size_t longest)
{
	char *text = xcalloc(longest + 1, 1);

	for (size_t left = random_below(longest + 1); left--;)
		text[left] = letters[random_below(strlen(letters))];
	return text;
}

static void the_index_agrees_with_trying_each_pattern(void **state)
{
	size_t matched = 0, tried = 0;

	for (int round = 0; round < 2000; round++) {
		size_t count = 1 + random_below(12);
		char *patterns[12];

		for (size_t i = 0; i < count; i++)
			patterns[i] = random_text("aaaabb**\\", 9);

		struct pattern_index *index = pattern_index_new(patterns, count);

		for (int search = 0; search < 50; search++, tried++) {
			char *value = random_text("aaaaaabbb*\\", 10);
			enum pattern_kinds kinds = 1 + search % ALL_PATTERNS;
			bool expected = false;

			for (size_t i = 0; i < count; i++)
				expected |= label_matches(patterns[i], value) &&
					    kinds & (pattern_has_wildcard(patterns[i])
							     ? WILDCARD_PATTERNS
							     : LITERAL_PATTERNS);
			assert_int_equal(pattern_index_matches(index, value, kinds), expected);
			matched += expected;
			free(value);
		}
		pattern_index_free(index);
		while (count)
			free(patterns[--count]);
	}
	assert_in_range(matched, tried / 20, tried / 2);
}

/* The patterns hold the numbers from `first` on. */
static char *where_any_of(const char *label, const char *before, const char *after, unsigned first,
			  unsigned count)
{
	struct buffer out = { 0 };
	char pattern[128];

	json_open_object(&out, NULL);
	json_put_u64(&out, "limit", PODS);
	json_open_object(&out, "where");
	json_open_list(&out, label);
	for (unsigned i = first; i < first + count; i++) {
		snprintf(pattern, sizeof(pattern), "%s%08x%s", before, i, after);
		json_put_text(&out, NULL, pattern);
	}
	json_close_list(&out);
	json_close_object(&out);
	json_close_object(&out);
	return buffer_take_text(&out);
}

static int slow_calls_with(char *params)
{
	int count = size_of(ask_method(&slow_method, "%s", params), "calls");

	free(params);
	return count;
}

/* Each pattern on each name would be past the limit on effort many times over. */
static void a_thousand_patterns_are_within_the_bound(void **state)
{
	int all = slow_calls_with(xasprintf("{'limit':%d}", PODS));

	assert_true(all >= 1000);
	assert_int_equal(slow_calls_with(where_any_of("mount", "*/pods/", "-*", PODS - 1, 1000)),
			 all);
	assert_int_equal(slow_calls_with(where_any_of("cgroup", "*-pod", ".*", PODS - 7, 1000)), 7);
	assert_int_equal(slow_calls_with(where_any_of(
				 "mount", "/var/lib/kubelet/pods/",
				 "-5a1e-4c0d-9b7e/volumes/kubernetes.io~csi/mount", 0, 1000)),
			 all);
}

static void patterns_that_defeat_the_index_are_refused(void **state)
{
	static const char *const labels[][2] = { { "mount", "*/var/lib/*" },
						 { "cgroup", "*/kube*" } };

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		struct buffer patterns = { 0 };

		for (unsigned number = 0; number < 1000; number++) {
			char *pattern = xasprintf("%s%u*!*", labels[i][1], number);

			json_put_text(&patterns, NULL, pattern);
			free(pattern);
		}

		char *params = xasprintf("{'where':{'%s':[%.*s]}}", labels[i][0],
					 (int)patterns.length, patterns.data);

		assert_method_refused(&slow_method, params, RPC_LIMIT, "take too long");
		free(params);
		buffer_release(&patterns);
	}
}

/* History moves on between any two pieces, and all that can be sent is taken. */
static void assert_same_in_pieces(const struct method *method, const char *params, int least_pieces)
{
	struct rpc_error error = { 0 };
	char *whole = call_method(method, params, &error);
	cJSON *json = parse_params(params);
	struct request request = { json, .now = host.now, .recording = host.recording,
				   .max_reply_bytes = ANY_LENGTH };
	struct reply reply = { 0 };
	struct buffer sent = { 0 };
	int pieces = 1;

	assert_int_equal(method->call(&request, &reply, &error), 0);
	cJSON_Delete(json);
	for (; reply.job.step(reply.job.state, &reply.result, &error) > 0; pieces++) {
		json_move_written(&sent, &reply.result);
		host_tick_after(100 * NS_PER_SECOND);
	}
	reply.job.release(reply.job.state);
	buffer_append(&sent, reply.result.data, reply.result.length);
	buffer_release(&reply.result);

	char *text = buffer_take_text(&sent);

	assert_true(pieces >= least_pieces && !error.code);
	assert_true(strcmp(text, whole) == 0);
	free(text);
	free(whole);
}

static void a_large_step_is_exported_in_pieces(void **state)
{
	assert_same_in_pieces(&export_method, "{'step':1,'totals':true}", 5);
}

static void many_mounts_are_listed_in_pieces(void **state)
{
	assert_same_in_pieces(&mounts_method, "{}", 4);
}

static void a_streamed_query_is_the_same_as_a_whole_one(void **state)
{
	assert_same_in_pieces(&query_method, "{'metric':'fs.latency','by':['cgroup','op']}", 10);
}

static void a_tick_that_is_taken_back_is_given_again(void **state)
{
	struct rpc_error error = { 0 };
	struct query *query =
		parse_query("{'metric':'fs.latency','by':['cgroup'],'window':5}", &error);

	assert_int_equal(query_follow(query, &error), 0);
	host_ticks(1);
	assert_int_equal(query_start_next(query, host.now, ANY_LENGTH, &error), 0);
	assert_true(query_work(query));

	size_t working_bytes = query_bytes(query);

	query_take_back(query);
	assert_true(query_is_behind(query) && query_bytes(query) < working_bytes / 10);
	assert_int_equal(query_start_next(query, host.now, ANY_LENGTH, &error), 0);
	assert_int_equal(size_of(read_answer(finish_query(query, &error), &error), "rows"), PODS);
	query_take_back(query);
	assert_false(query_is_behind(query));
	query_free(query);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, start)
	const struct CMUnitTest tests[] = {
		TEST(the_index_agrees_with_trying_each_pattern),
		TEST(a_thousand_patterns_are_within_the_bound),
		TEST(patterns_that_defeat_the_index_are_refused),
		TEST(a_large_step_is_exported_in_pieces),
		TEST(many_mounts_are_listed_in_pieces),
		TEST(a_streamed_query_is_the_same_as_a_whole_one),
		TEST(a_tick_that_is_taken_back_is_given_again),
	};

	return cmocka_run_group_tests(tests, NULL, stop_host);
}
