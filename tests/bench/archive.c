// SPDX-License-Identifier: MIT
/*
 * Runs the recorder for 30 simulated days: bench_archive FOLDER SERIES BUSY_HOURS. Prints JSON.
 *
 * All series are busy for BUSY_HOURS in the middle, and one for the rest, which leaves as many
 * files. The last minutes are simulated second by second, for the recorder's CPU time with and
 * without findings.
 */
#include "proto/clock.h"
#include "tests/bench/sources.h"
#include "tests/unit/simulated_daemon.h"

#define HOURS (30 * 24)
#define COARSE_SECONDS 120
#define TIMED_ROUNDS 12
/* The series that sync are findings at the first threshold, and none is at the second. */
#define SLOW_NS NS_PER_MS
#define CALM_NS (10 * NS_PER_SECOND)

static struct recorder recorder;
static struct source *sources;

static void tick(size_t count, unsigned seconds)
{
	for (size_t i = 0; i < count; i++) {
		source_draw(&sources[i], seconds);
		source_add(&sources[i]);
	}
	host_tick_after(seconds * NS_PER_SECOND);
}

/* With one step to a round there is a page for each, as when the recorder keeps up. */
static void run_hours(size_t count, unsigned hours, unsigned steps_to_a_round)
{
	for (unsigned step = 1; step <= hours * 3600 / COARSE_SECONDS; step++) {
		tick(count, COARSE_SECONDS);
		if (step % steps_to_a_round == 0)
			recorder_round(&recorder);
	}
}

static double bytes_of(enum file_kind kind)
{
	double bytes = 0;

	BUFFER_FOR_EACH (const struct kept_file, file, &recorder.folder.files)
		bytes += file->kind == kind ? (double)file->bytes : 0;
	return bytes;
}

static void set_thresholds(uint64_t ns)
{
	for (enum fs_op op = 0; op < OP_COUNT; op++) {
		host.recording->status.slow_ns[op] = ns;
		host.recording->status.slow_is_set[op] = true;
	}
}

static void time_rounds(const char *name, size_t count)
{
	double detail = bytes_of(FILE_DETAIL);
	uint64_t start_ns = host.now.mono_ns, spent_ns = 0;

	for (unsigned round = 0; round < TIMED_ROUNDS; round++) {
		for (uint64_t left = recorder_pause_ns(&recorder) / NS_PER_SECOND; left; left--)
			tick(count, 1);
		spent_ns -= clock_ns(CLOCK_THREAD_CPUTIME_ID);
		recorder_round(&recorder);
		spent_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID);
	}

	double ns = (double)(host.now.mono_ns - start_ns);

	printf(",\"%s_cpu_percent\":%.4f,\"%s_detail_mib_a_minute\":%.2f", name,
	       100 * (double)spent_ns / ns, name,
	       (bytes_of(FILE_DETAIL) - detail) / MIB / ns * 60e9);
}

int main(int argc, char **argv)
{
	size_t count = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
	unsigned busy_hours = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;

	if (count < 10 || !busy_hours || busy_hours >= HOURS) {
		fprintf(stderr, "usage: bench_archive FOLDER SERIES BUSY_HOURS\n");
		return 2;
	}
	host_start(1, 32 * MIB);
	host_name_run(1);
	sources = sources_new(count);
	recorder_start(&recorder, argv[1], retention_defaults());
	run_hours(1, (HOURS - busy_hours) / 2, 30);

	double busy_from = host.now.unix_seconds;
	double coarse = bytes_of(FILE_COARSE);

	set_thresholds(SLOW_NS);
	run_hours(count, busy_hours, busy_hours > 24 ? 30 : 1);
	printf("{\"busy_from\":%.0f,\"mib_a_day\":%.2f", busy_from,
	       (bytes_of(FILE_COARSE) - coarse) / MIB * 24 / busy_hours);
	set_thresholds(CALM_NS);
	run_hours(1, (HOURS - busy_hours) / 2, 30);
	time_rounds("calm", count);
	set_thresholds(SLOW_NS);
	time_rounds("slow", count);
	printf(",\"files\":%zu}\n", BUFFER_COUNT(&recorder.folder.files, struct kept_file));
	recorder_end(&recorder);
	host_stop();
	free(sources);
	return 0;
}
