// SPDX-License-Identifier: MIT
#include "daemon/config/config.h"

#include <stdlib.h>
#include <string.h>

#include "proto/memory.h"
#include "proto/units.h"

/* They add to hot paths, or hold a PMU's counters. */
#define COSTLY_COLLECTORS                                                                          \
	(1U << COLLECTOR_DCACHE | 1U << COLLECTOR_PAGECACHE | 1U << COLLECTOR_FILES |              \
	 1U << COLLECTOR_PROCESSES | 1U << COLLECTOR_PERF)

struct config *config_defaults(void)
{
	struct config *config = xcalloc(1, sizeof(*config));

	*config = (struct config){
		.socket = xstrdup(CONFIG_DEFAULT_SOCKET),
		.host_root = xstrdup(""),
		.measuring.hooks = HOOKS_AUTO,
		.rows = 4096,
		.max_filesystems = 1024,
		.limits.max_clients = 512,
		.limits.max_batch = 64,
		.limits.max_nesting = 32,
		.limits.max_request_bytes = 64 << 10,
		.limits.max_reply_bytes = 16 << 20,
		.limits.max_work_bytes = 64 << 20,
		.history_bytes = 32 << 20,
		.archive = { .enabled = true, .retention = retention_defaults() },
	};
	for (int id = 0; id < COLLECTOR_COUNT; id++) {
		config->measuring.collectors[id].enabled = !(COSTLY_COLLECTORS >> id & 1);
		config->measuring.collectors[id].attribution = id != COLLECTOR_PERF;
	}
	for (int type = 0; type < FS_TYPE_COUNT; type++)
		config->measuring.fs_type_enabled[type] = true;
	for (int op = 0; op < OP_COUNT; op++)
		config->measuring.slow_ns[op] = 10 * NS_PER_MS;
	return config;
}

void config_free(struct config *config)
{
	if (!config)
		return;
	for (size_t i = 0; i < config->app_count; i++) {
		for (size_t p = 0; p < config->apps[i].pattern_count; p++)
			free(config->apps[i].patterns[p]);
		free(config->apps[i].patterns);
		free(config->apps[i].name);
	}
	free(config->apps);
	free(config->socket);
	free(config->host_root);
	free(config);
}

static const char *on_or_off(bool on)
{
	return on ? "on" : "off";
}

/* Returns whether it needed quotes. */
static bool print_word(const char *word, FILE *out)
{
	bool plain = !strpbrk(word, " \t\v\f,") && !strchr("\"'#;", *word);
	const char *quote = plain ? "" : strchr(word, '"') ? "'" : "\"";

	fprintf(out, " %s%s%s", quote, word, quote);
	return !plain;
}

static void print_daemon(const struct config *config, FILE *out)
{
	fputs("[daemon]\nsocket =", out);
	print_word(config->socket, out);
	fputs("\nhost_root =", out);
	print_word(*config->host_root ? config->host_root : "/", out);
	fprintf(out, "\nhooks = %s\n", hook_method_names[config->measuring.hooks]);
	fprintf(out, "rows = %u\n", config->rows);
	fprintf(out, "history = %s\n", exact_size(config->history_bytes).text);
	fprintf(out, "max_filesystems = %u\n", config->max_filesystems);
	fprintf(out, "max_clients = %u\n", config->limits.max_clients);
	fprintf(out, "max_request = %s\n", exact_size(config->limits.max_request_bytes).text);
	fprintf(out, "max_nesting = %u\n", config->limits.max_nesting);
	fprintf(out, "max_batch = %u\n", config->limits.max_batch);
	fprintf(out, "max_reply = %s\n", exact_size(config->limits.max_reply_bytes).text);
	fprintf(out, "max_work = %s\n", exact_size(config->limits.max_work_bytes).text);
}

static void print_archive(const struct archive_settings *archive, FILE *out)
{
	uint64_t min_free = archive->retention.min_free_bytes;

	fprintf(out, "\n[archive]\nenabled = %s\n", on_or_off(archive->enabled));
	fprintf(out, "private = %s\n", on_or_off(archive->private));
	fprintf(out, "keep = %s\n", exact_duration(archive->retention.keep_ns).text);
	fprintf(out, "max_size = %s\n", exact_size(archive->retention.max_bytes).text);
	fprintf(out, "min_free = %s\n",
		min_free == MIN_FREE_AUTO ? "auto" : exact_size(min_free).text);
}

static void print_group(const struct app_group *group, FILE *out)
{
	bool quoted = false;

	fprintf(out, "%s =", group->name);
	for (size_t p = 0; p < group->pattern_count; p++)
		quoted = print_word(group->patterns[p], out);
	/* The comma keeps the quotes from reading as those around a whole list. */
	fputs(quoted && group->pattern_count == 1 ? ",\n" : "\n", out);
}

void config_print(const struct config *config, FILE *out)
{
	print_daemon(config, out);
	for (int id = 0; id < COLLECTOR_COUNT; id++)
		if (id != COLLECTOR_SELF)
			fprintf(out, "\n[%s]\nenabled = %s\nattribution = %s\n",
				collector_names[id],
				on_or_off(config->measuring.collectors[id].enabled),
				on_or_off(config->measuring.collectors[id].attribution));
	fputs("\n[filesystems]\n", out);
	for (int type = 0; type < FS_TYPE_COUNT; type++)
		fprintf(out, "%s = %s\n", fs_type_names[type],
			on_or_off(config->measuring.fs_type_enabled[type]));
	fputs("\n[slow]\n", out);
	for (int op = 0; op < OP_COUNT; op++)
		fprintf(out, "%s = %s\n", fs_op_names[op],
			exact_duration(config->measuring.slow_ns[op]).text);
	print_archive(&config->archive, out);
	fputs("\n[apps]\n", out);
	for (size_t i = 0; i < config->app_count; i++)
		print_group(&config->apps[i], out);
}
