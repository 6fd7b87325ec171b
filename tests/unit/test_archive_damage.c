// SPDX-License-Identifier: MIT
/* Files that are damaged, strange, or from another version. */
#include <sys/stat.h>

#include "tests/unit/archives.h"

#define PAGES 5
#define EVERYTHING "{'metric':'fs.latency','start':1798000000}"
#define HEAD(kind)                                                                                 \
	"{'iolens':1,'frame':'" kind "','instance':'a','boot':'b','clock_ns':20000000000,"         \
	"'unix_ns':1798000000000000000,'start_ns':10000000000,'end_ns':20000000000,'new':[]}\n"

/* Page N has 2^N calls a second, so a count tells just which pages were read. */
static size_t page_starts[PAGES], page_ends[PAGES];

static struct buffer make_file(void)
{
	struct archive_writer writer = { 0 };
	struct buffer file = { 0 };
	char cursor[CURSOR_SIZE] = "";
	size_t count = 0;

	for (unsigned i = 0; i < PAGES; i++) {
		struct page page;

		run(120, reads(1 << i, MS));
		fetch_from_host(NULL, &(struct page_request){ cursor, .step = 120 }, &page, NULL);
		memcpy(cursor, page.cursor, sizeof(cursor));
		writer_add(&writer, &page, &file);
		page_release(&page);
	}
	write_file("file", file.data, file.length, O_TRUNC);

	int fd = open(path_of("file"), O_RDONLY);
	struct frame_reader *reader = frame_reader_new(fd);

	for (struct frame frame; frame_next(reader, &frame) == FRAME_SOUND;)
		if (strcmp(frame.head.kind, "records") == 0) {
			page_starts[count] = frame.offset;
			page_ends[count++] = frame.offset + frame.bytes;
		}
	assert_int_equal(count, PAGES);
	frame_reader_free(reader);
	close(fd);
	return file;
}

static unsigned pages_outside(size_t start, size_t end)
{
	unsigned pages = 0;

	for (unsigned i = 0; i < PAGES; i++)
		pages |= (page_ends[i] <= start || page_starts[i] >= end) << i;
	return pages;
}

/* Whatever is missing before the recording's end must be named. */
static unsigned pages_read(const struct buffer *file, size_t length)
{
	write_file("file", file->data, length, O_TRUNC);
	open_source("file");

	const cJSON *answer = ask_files(&query_method, EVERYTHING);
	unsigned pages = (unsigned)(json_number(only_row(answer), "count") / 120);

	assert_field(answer, "covered", 120 * __builtin_popcount(pages));
	assert_int_equal(names_gap(answer, "damaged"), (pages & (pages + 1)) != 0);
	return pages;
}

static void a_cut_costs_only_what_follows_it(void **state)
{
	struct buffer file = make_file();

	for (size_t length = 1; length < page_ends[0]; length++) {
		struct rpc_error error = { 0 };

		write_file("file", file.data, length, O_TRUNC);

		char *problem = try_source("file");

		assert_true(problem || !call_files(&query_method, EVERYTHING, &error));
		assert_non_null(
			strstr(problem ?: error.message, problem ? "cut short" : "because"));
		rpc_error_clear(&error);
		free(problem);
		length += length > 40 ? 150 : 0;
	}
	for (size_t length = page_ends[0]; length <= file.length; length++) {
		assert_int_equal(pages_read(&file, length), pages_outside(length, SIZE_MAX));
		length += length + 100 < page_starts[PAGES - 1] ||
					  length > page_starts[PAGES - 1] + 30
				  ? 16
				  : 0;
	}
	buffer_release(&file);
}

static void a_flipped_byte_or_a_zeroed_block_costs_its_frames(void **state)
{
	struct buffer file = make_file(), copy = { 0 };

	for (size_t at = 0; at < file.length;
	     at += at < page_starts[PAGES - 2] || at >= page_ends[PAGES - 2] ? 199 : 3) {
		file.data[at] = (char)~file.data[at];
		assert_int_equal(pages_read(&file, file.length), pages_outside(at, at + 1));
		assert_int_not_equal(shelf.source->damage.length, 0);
		file.data[at] = (char)~file.data[at];
	}
	for (size_t at = page_starts[0] + 20; at + 512 < file.length; at += 512) {
		copy.length = 0;
		buffer_append(&copy, file.data, file.length);
		memset(copy.data + at, 0, 512);
		assert_int_equal(pages_read(&copy, copy.length), pages_outside(at, at + 512));
	}
	buffer_release(&copy);
	buffer_release(&file);
}

static void a_capture_that_is_cut_knows_its_end(void **state)
{
	run(1000, reads(1, MS));
	save_as("file", (struct capture){ 0 });

	struct buffer file = read_file("file");

	write_file("file", file.data, file.length / 3, O_TRUNC);
	open_source("file");
	assert_near(source_end(shelf.source).unix_seconds, host.now.unix_seconds, 0.001);
	assert_true(cJSON_IsTrue(json_field(ask_files(&slow_method, "{'window':999}"), "thinned")));
	buffer_release(&file);
}

/* JSON with ' for ". */
static void add_frame(const char *name, const char *lines)
{
	struct buffer text = { 0 }, out = { 0 };

	for (; *lines; lines++)
		*BUFFER_PUSH(&text, char) = (char)(*lines == '\'' ? '"' : *lines);
	frame_pack(&out, &text);
	write_file(name, out.data, out.length, O_APPEND);
	buffer_release(&text);
	buffer_release(&out);
}

static void assert_problem(const char *name, const char *words)
{
	char *problem = try_source(name);

	if (!problem || !strstr(problem, words))
		fail_msg("%s: %s", name, problem ?: "no problem");
	free(problem);
}

static void strangers_get_a_clear_message(void **state)
{
	char *huge = memset(xcalloc(FRAME_LIMIT_BYTES + 2, 1), ' ', FRAME_LIMIT_BYTES + 1);

	assert_problem("", "holds no recording");
	assert_problem("absent", "No such file");
	write_file("empty.iolens", "", 0, 0);
	assert_problem("empty.iolens", "is empty");
	write_file("notes", "Remember the milk, and the bread.", 33, 0);
	assert_problem("notes", "is not a recording of iolens");
	add_frame("packed.iolens", "some other program's lines\n");
	assert_problem("packed.iolens", "not one of iolens's frames");
	add_frame("huge", huge);
	assert_problem("huge", "more than the limit of 16 MiB");
	assert_int_equal(mkfifo(path_of("pipe.iolens"), 0600), 0);
	assert_problem("pipe.iolens", "neither a file nor a folder");
	assert_problem("", "holds no recording");
	add_frame("newer.iolens", "{'iolens':2}\n");
	assert_problem("newer.iolens", "version 2 of the format");

	run(120, reads(1, MS));
	record_everything();
	open_source("");
	assert_field(only_row(ask_files(&query_method, EVERYTHING)), "count", 120);
	assert_int_equal(BUFFER_COUNT(&shelf.source->strangers, char *), 3);
	assert_int_equal(BUFFER_COUNT(&shelf.source->damage, struct damage), 2);
	free(huge);
}

static void what_another_version_wrote_is_kept_or_passed_over(void **state)
{
	struct rpc_error error = { 0 };

	add_frame(
		"file",
		HEAD("state") "{'kind':'run','started_ns':1,'new':1}\n{'kind':'new'}\n"
			      "{'kind':'coverage','states':[[]],'running':{'fs':[[1,0]],'self':[[1,"
			      "0]],"
			      "'new':[[1,0]]},'coverage':{'fs':[[1,0]]}}\n"
			      "{'kind':'metric','name':'fs.latency','collector':'fs'}\n"
			      "{'kind':'metric','name':'self.lost','collector':'self'}\n"
			      "{'kind':'metric','name':'fs.stuck','collector':'fs'}\n"
			      "{'kind':'metric','name':'fs.time','collector':'fs'}\n"
			      "{'kind':'metric','name':'new.count','type':'counter','unit':'count',"
			      "'collector':'new','labels':[{'name':'colour'}]}\n");
	add_frame("file", "{'iolens':1,'frame':'new'}\nanything\n");
	add_frame("file", HEAD("records") "{'kind':'step','resolution':10,'from':0,'to':10,"
					  "'start_ns':10000000000,'end_ns':20000000000,'who':true,"
					  "'measured_ns':{'fs':10000000000,'self':10000000000},"
					  "'values':{'colour':['red','blue'],'cause':['gremlins']},"
					  "'metrics':["
					  "{'name':'new.count','series':2,'keys':{'colour':'AC'},'"
					  "sum':'DE','unattributed':'AA'},"
					  "{'name':'fs.time','series':2,'keys':{'colour':'AC','"
					  "cause':'AA'},'sum':'FG',"
					  "'unattributed':'AA'}]}\n"
					  "{'kind':'slow','end_ns':15000000000,'duration_ns':9,'op'"
					  ":'read','io':'',"
					  "'causes':{'gremlins':5,'other':4}}\n");
	open_source("file");

	const cJSON *answer = ask_files(&query_method, "{'metric':'new.count','by':['colour']}");

	assert_field(row_with(answer, "colour", "blue"), "sum", 4);
	assert_true(names_gap(answer, "does not know its collector"));
	answer = ask_files(&query_method, "{'metric':'fs.time','by':['cause']}");
	assert_field(row_with(answer, "cause", "gremlins"), "sum", 11);
	assert_field(json_field(item_of(ask_files(&slow_method, "{}"), "calls", 0), "causes"),
		     "other", 9);
	assert_null(call_files(&query_method, "{'metric':'fs.bytes'}", &error));
	assert_non_null(strstr(error.message, "did not have it"));
	rpc_error_clear(&error);
	assert_int_equal(shelf.source->damage.length, 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, make_folder, remove_folder)
	const struct CMUnitTest tests[] = {
		TEST(a_cut_costs_only_what_follows_it),
		TEST(a_flipped_byte_or_a_zeroed_block_costs_its_frames),
		TEST(a_capture_that_is_cut_knows_its_end),
		TEST(strangers_get_a_clear_message),
		TEST(what_another_version_wrote_is_kept_or_passed_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
