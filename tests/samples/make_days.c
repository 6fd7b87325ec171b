// SPDX-License-Identifier: MIT
/*
 * Records three simulated days: make_days FOLDER. `db` reads /data all the time, and is held up
 * for 20 s by `backup` in the sixth hour, and by `restore` in the last minutes.
 */
#include "tests/unit/incidents.h"
#include "tests/unit/simulated_daemon.h"

#define STEP 120

static struct recorder recorder;

static void calm_hours(unsigned hours)
{
	for (unsigned step = 1; step <= hours * 3600 / STEP; step++) {
		make_calls(reads(20 * STEP, 200 * US));
		host_tick_after(STEP * NS_PER_SECOND);
		if (step % (3600 / STEP) == 0)
			recorder_round(&recorder);
	}
}

static void incident(const char *culprit, unsigned seconds, unsigned calm_seconds_after)
{
	run(600, reads(20, 200 * US));
	run(seconds, reads(20, 40 * MS), bulk_writes(culprit, logs));
	recorder_round(&recorder);
	run(calm_seconds_after, reads(20, 200 * US));
	recorder_round(&recorder);
}

int main(int argc, char **argv)
{
	struct retention retention = retention_defaults();

	if (argc != 2) {
		fprintf(stderr, "usage: make_days FOLDER\n");
		return 2;
	}
	start(NULL);
	host_name_run(1);
	retention.min_free_bytes = 0;
	recorder_start(&recorder, argv[1], retention);
	calm_hours(5);
	incident("backup", 20, 3600 - 620);
	calm_hours(66);
	incident("restore", STEP, 100);
	recorder_end(&recorder);
	return stop_host(NULL);
}
