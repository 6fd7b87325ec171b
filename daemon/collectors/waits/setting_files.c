// SPDX-License-Identifier: MIT
#include "daemon/collectors/waits/setting_files.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "daemon/kernel/files.h"
#include "daemon/recording/catalogue/catalogue.h"
#include "daemon/recording/store/hash.h"
#include "proto/buffer.h"
#include "proto/memory.h"

#define TICKS_BETWEEN_READS 2
#define MOST_READS_IN_A_TICK 256
#define MOST_LINES 32

struct reading {
	uint32_t hash;
	char *path, *text;
	uint64_t read_tick, recorded_tick;
	bool is_set;
};

static struct buffer readings;
static uint64_t tick;
static unsigned int reads_left;

static void forget_readings(uint64_t up_to_tick)
{
	struct reading *kept = BUFFER_ITEMS(&readings, struct reading);
	size_t count = 0;

	BUFFER_FOR_EACH (struct reading, reading, &readings) {
		if (reading->read_tick + TICKS_BETWEEN_READS > up_to_tick) {
			kept[count++] = *reading;
			continue;
		}
		free(reading->path);
		free(reading->text);
	}
	readings.length = count * sizeof(*kept);
}

void setting_files_begin_tick(void)
{
	forget_readings(++tick);
	reads_left = MOST_READS_IN_A_TICK;
}

void setting_files_release(void)
{
	forget_readings(UINT64_MAX);
	buffer_release(&readings);
}

/* NULL when the tick's reads are used up. */
static struct reading *reading_of(const char *path)
{
	uint32_t hash = hash_bytes(0, path, strlen(path));
	char text[4096];

	BUFFER_FOR_EACH (struct reading, reading, &readings)
		if (reading->hash == hash && strcmp(reading->path, path) == 0)
			return reading;
	if (!reads_left)
		return NULL;
	reads_left--;
	read_kernel_file(path, text, sizeof(text));

	struct reading *reading = BUFFER_PUSH(&readings, struct reading);

	*reading = (struct reading){ hash, xstrdup(path), xstrdup(text), .read_tick = tick };
	return reading;
}

static bool record_lines(struct store *store, const struct setting_file *file, const char *text)
{
	size_t count = 0;

	/* A line without its end has been cut short. */
	for (const char *end; count < MOST_LINES && (end = strchr(text, '\n')); text = end + 1) {
		char *line = xasprintf("%.*s", (int)(end - text), text);
		struct series_key key = { &host_settings_metric, .cgroup = file->cgroup,
					  .labels = { file->file, line } };

		if (*line && (!file->unset || fnmatch(file->unset, line, FNM_EXTMATCH))) {
			store_set_gauge(store, &key, 1);
			count++;
		}
		free(line);
	}
	return count;
}

bool setting_file_record(struct store *store, const struct setting_file *file)
{
	struct reading *reading = reading_of(file->path);

	if (reading && reading->recorded_tick != tick) {
		reading->recorded_tick = tick;
		reading->is_set = record_lines(store, file, reading->text);
	}
	return reading && reading->is_set;
}
