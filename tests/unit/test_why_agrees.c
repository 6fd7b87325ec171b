// SPDX-License-Identifier: MIT
/* Whatever a host does, each finding agrees with its own figures. */
#include "tests/unit/incidents.h"

#define SEEDS 150
#define ACTORS 5
#define PHASES 4

static const char *const apps[ACTORS] = { "db", "tar", "logger", "web", "backup" };

static struct load random_load(const char *app)
{
	static const struct {
		enum fs_op op;
		enum fs_io io;
		enum cause cause;
	} kinds[] = {
		{ OP_READ, IO_DIRECT, CAUSE_DISK },    { OP_READ, IO_UNCACHED, CAUSE_DISK },
		{ OP_WRITE, IO_DIRECT, CAUSE_DISK },   { OP_WRITE, IO_BUFFERED, CAUSE_CPU },
		{ OP_FSYNC, IO_NONE, CAUSE_JOURNAL },  { OP_READ, IO_CACHED, CAUSE_CPU },
		{ OP_FAULT, IO_UNCACHED, CAUSE_DISK },
	};
	const struct filesystem *const places[] = { data, data, logs, apart };
	size_t kind = random_below(ARRAY_SIZE(kinds));

	return (struct load){ .app = app,
			      places[random_below(ARRAY_SIZE(places))],
			      kinds[kind].op,
			      kinds[kind].io,
			      1U << random_below(7),
			      (20 * US) << random_below(9),
			      4096ULL << random_below(9),
			      kinds[kind].cause };
}

static struct load changed(struct load load)
{
	switch (random_below(8)) {
	case 0:
		load.each_ns <<= 1 + random_below(6);
		break;
	case 1:
		load.count <<= 1 + random_below(4);
		break;
	case 2:
		load.cause = random_below(CAUSE_COUNT);
		load.each_ns <<= random_below(6);
		load.holder = apps[random_below(ACTORS)];
		break;
	case 3:
		load.count = 0;
		break;
	}
	return load;
}

static void run_random_host(void)
{
	struct load usual[ACTORS], loads[ACTORS];

	for (size_t i = 0; i < ACTORS; i++)
		usual[i] = random_load(apps[i]);
	for (int phase = 0; phase < PHASES; phase++) {
		size_t count = 0;

		for (size_t i = 0; i < ACTORS; i++) {
			loads[count] = changed(usual[i]);
			count += loads[count].count > 0;
		}
		run_loads(3 + (unsigned)random_below(15), loads, count);
	}
}

static const cJSON *calls_that_suffered(const cJSON *finding)
{
	const cJSON *kind;

	cJSON_ArrayForEach (kind, json_field(finding, "calls_by_io"))
		if (same_text(json_text(kind, "io"), json_text(finding, "io")))
			return kind;
	return json_field(finding, "calls");
}

static void check_slower_than_before(const cJSON *finding)
{
	const cJSON *during = side(calls_that_suffered(finding), "during");
	const cJSON *before = side(calls_that_suffered(finding), "before");

	if (before && json_number(during, "max") < 1000 * MS)
		assert_true(json_number(during, "mean") > json_number(before, "mean"));
}

/* The first share of the line on time is the headline's. */
static void check_cause_comes_first(const cJSON *finding)
{
	const char *cause = json_text(finding, "cause");
	const cJSON *line;
	char words[64];

	snprintf(words, sizeof(words), ": %s ", strcmp(cause, "quota") ? cause : "runq");
	cJSON_ArrayForEach (line, json_field(finding, "lines"))
		if (!strncmp(line->valuestring, "Time: ", strlen("Time: ")))
			assert_memory_equal(strchr(line->valuestring + strlen("Time: "), ':'),
					    words, strlen(words));
	if (same_text(json_text(finding, "share_of"), "time"))
		assert_near(json_number(item_of(finding, "causes", 0), "share"),
			    json_number(finding, "share"), 0);
}

static size_t check_the_blamed(const cJSON *finding, const char *list)
{
	const cJSON *blamed, *waiter;

	cJSON_ArrayForEach (blamed, json_field(finding, list)) {
		cJSON_ArrayForEach (waiter, json_field(finding, "waiters"))
			assert_string_not_equal(json_text(waiter, "app"), json_text(blamed, "app"));
		if (json_text(blamed, "origin") && same_text(json_text(blamed, "unit"), "bytes"))
			assert_true(json_number(blamed, "amount") <=
				    sum_over(finding, "disks", "bytes"));
	}
	return (size_t)size_of(finding, list);
}

static void findings_agree_with_their_figures(void **state)
{
	size_t findings = 0, neighbours = 0, holders = 0;

	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		const cJSON *finding;

		start_with_seed(seed);
		run_random_host();
		cJSON_ArrayForEach (finding, json_field(why(90), "findings")) {
			findings++;
			check_slower_than_before(finding);
			check_cause_comes_first(finding);
			neighbours += check_the_blamed(finding, "neighbours");
			holders += check_the_blamed(finding, "holders");
			assert_true(size_of(finding, "waiters") > 0);
			assert_false(json_field(finding, "slow_device") &&
				     size_of(finding, "neighbours"));
			assert_text(finding, "advice",
				    item_of(finding, "lines", size_of(finding, "lines") - 1)
					    ->valuestring);
		}
		host_stop();
	}
	assert_true(findings > SEEDS / 2 && neighbours > 0 && holders > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(findings_agree_with_their_figures) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
