/* SPDX-License-Identifier: MIT */
/* The simulated host's history in a folder of files, and questions to those. */
#ifndef IOLENS_TEST_ARCHIVES_H
#define IOLENS_TEST_ARCHIVES_H

#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>

#include "daemon/archive/capture.h"
#include "daemon/archive/writer.h"
#include "daemon/helper/shelf.h"
#include "tests/unit/incidents.h"

static char folder[64];
static struct shelf shelf;
static unsigned file_count, run_count;

static inline const char *path_of(const char *name)
{
	static char path[128];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return path;
}

/* A new run of the daemon, with /data and two more. */
static inline void begin_run(const char *boot, uint64_t mono_ns, double unix_seconds)
{
	host_start_at(mono_ns, 32 * MIB);
	host.now.unix_seconds = unix_seconds;
	snprintf(host.recording->origin.instance, 17, "%016x", ++run_count);
	snprintf(host.recording->origin.boot, 40, "%s", boot);
	host.recording->status.mount_events = "poll";
	data = mount_on("/data", 0);
	logs = mount_on("/logs", 0);
	apart = mount_on("/apart", 1);
}

static inline int make_folder(void **state)
{
	snprintf(folder, sizeof(folder), "/tmp/iolens-test-XXXXXX");
	begin_run("first", 501 * NS_PER_SECOND, 1798000000);
	return !mkdtemp(folder);
}

static inline void close_source(void)
{
	shelf_close(&shelf);
	shelf = (struct shelf){ 0 };
}

static inline int remove_one(const char *path, const struct stat *status, int type, struct FTW *at)
{
	return remove(path);
}

static inline int remove_folder(void **state)
{
	close_source();
	host_stop();
	return nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static inline int fetch_from_host(void *context, const struct page_request *request,
				  struct page *page, char **problem)
{
	struct rpc_error error = { 0 };
	char *params = page_params(request);
	char *text = call_method(&export_method, params, &error);

	if (!text)
		fail_msg("%s: %s", params, error.message);
	assert_true(page_adopt(page, json_parse_exact(text, strlen(text))));
	free(text);
	free(params);
	return 0;
}

static inline void save_as(const char *name, struct capture capture)
{
	int fd = open(path_of(name), O_WRONLY | O_CREAT | O_TRUNC, 0600);
	char *problem = NULL;

	capture.fetch = fetch_from_host;
	assert_int_equal(capture_write(&capture, fd, &problem), 0);
	close(fd);
}

static inline void write_file(const char *name, const void *bytes, size_t length, int flags)
{
	int fd = open(path_of(name), O_WRONLY | O_CREAT | flags, 0600);

	assert_int_equal(write(fd, bytes, length), length);
	close(fd);
}

static inline struct buffer read_file(const char *name)
{
	int fd = open(path_of(name), O_RDONLY);
	struct buffer file = { 0 };

	for (ssize_t got; (got = read(fd, buffer_room(&file, MIB), MIB)) > 0;)
		file.length += got;
	close(fd);
	return file;
}

/* As a recorder would: into numbered files, beginning with a new one. */
static inline void record_files(struct page_request request)
{
	struct archive_writer writer = { 0 };
	char cursor[CURSOR_SIZE], name[32];
	struct page page;

	for (bool more = true; more; page_release(&page)) {
		struct buffer out = { 0 };

		request.describe = !writer.begun;
		fetch_from_host(NULL, &request, &page, NULL);
		if (page.has_steps && !writer_takes(&writer, &page)) {
			writer = (struct archive_writer){ 0 };
			continue;
		}
		more = page.more;
		request.after = memcpy(cursor, page.cursor, sizeof(cursor));
		if (!page.has_steps)
			continue;
		if (!writer.begun)
			snprintf(name, sizeof(name), "%u" ARCHIVE_SUFFIX, ++file_count);
		writer_add(&writer, &page, &out);
		write_file(name, out.data, out.length, O_APPEND);
		buffer_release(&out);
	}
}

static inline void record_everything(void)
{
	record_files((struct page_request){ .step = 120, .tail = true, .calls = ALL_CALLS });
}

/* NULL, or the problem, which the caller frees. The name "" is the folder. */
static inline char *try_source(const char *name)
{
	char *problem = NULL;

	close_source();
	shelf_open(&shelf, path_of(name), NULL, &problem);
	return problem;
}

static inline void open_source(const char *name)
{
	assert_null(try_source(name));
}

static inline char *call_files(const struct method *method, const char *params,
			       struct rpc_error *error)
{
	struct simulated_host live = host;
	cJSON *json = parse_params(params);
	struct request request = { .params = json };

	assert_int_equal(shelf_prepare(&shelf, method, &request, error), 0);
	host.recording = (struct recording *)request.recording;
	host.now = request.now;

	char *text = call_method(method, params, error);

	host = live;
	cJSON_Delete(json);
	return text;
}

__attribute__((format(printf, 2, 3))) static inline const cJSON *
ask_files(const struct method *method, const char *format, ...)
{
	struct rpc_error error = { 0 };
	va_list args;

	free(last_params);
	va_start(args, format);
	last_params = xvasprintf(format, args);
	va_end(args);
	return read_answer(call_files(method, last_params, &error), &error);
}

static inline bool names_gap(const cJSON *answer, const char *words)
{
	const cJSON *gap;

	cJSON_ArrayForEach (gap, json_field(answer, "unmeasured"))
		if (strstr(json_text(gap, "reason"), words))
			return true;
	return false;
}

#endif
