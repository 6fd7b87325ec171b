// SPDX-License-Identifier: MIT
/*
 * A file, through the reader, the replay and every reading method: each answer is valid JSON.
 * Mutations would never get past a checksum, so an input that begins as text is packed first.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/archive/writer.h"
#include "daemon/helper/shelf.h"
#include "tests/fuzz/fuzz.h"

#define FRAME_START "\n{\"iolens\""

static const struct {
	const struct method *method;
	const char *params;
} questions[] = {
	{ &status_method, "{}" },
	{ &mounts_method, "{}" },
	{ &metrics_method, "{}" },
	{ &stuck_method, "{}" },
	{ &stuck_method, "{\"window\":300}" },
	{ &slow_method, "{\"window\":300}" },
	{ &why_method, "{\"window\":300}" },
	{ &profile_method, "{\"window\":300}" },
	{ &query_method, "{\"metric\":\"fs.latency\",\"by\":[\"mount\",\"unit\"],\"step\":10}" },
	{ &query_method, "{\"metric\":\"fs.time\",\"by\":[\"app\"],\"window\":\"total\"}" },
	{ &query_method, "{\"metric\":\"block.latency\",\"where\":{\"mount\":\"/data\"}}" },
	{ &query_method, "{\"metric\":\"new.gauge\",\"by\":[\"app\"],\"window\":400,\"step\":1}" },
};

static int file_of(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data, *end = text + size;
	int fd = memfd_create("input", 0);
	struct buffer file = { 0 };

	if (!size || *text != '{')
		buffer_append(&file, data, size);
	for (const char *next; size && *data == '{' && text < end; text = next) {
		next = memmem(text, end - text, FRAME_START, strlen(FRAME_START));
		next = next ? next + 1 : end;
		frame_pack(&file, &(struct buffer){ (char *)text, .length = next - text });
	}
	REQUIRE(!file.length || write(fd, file.data, file.length) == (ssize_t)file.length);
	buffer_release(&file);
	return fd;
}

static void check_json(struct buffer *result)
{
	size_t length = result->length;
	char *text = buffer_take_text(result);
	cJSON *json = json_parse_exact(text, length);

	REQUIRE(json && utf8_valid_length(text) == length);
	cJSON_Delete(json);
	free(text);
}

static void ask(struct shelf *shelf, const struct method *method, const char *params)
{
	cJSON *json = json_parse_exact(params, strlen(params));
	struct request request = { json, .max_reply_bytes = 1 << 20 };
	struct rpc_error error = { 0 };
	struct reply reply = { 0 };

	if (!shelf_prepare(shelf, method, &request, &error) &&
	    !method->call(&request, &reply, &error))
		while (reply.job.step && reply.job.step(reply.job.state, &reply.result, &error) > 0)
			continue;
	if (reply.job.release)
		reply.job.release(reply.job.state);
	if (!error.code)
		check_json(&reply.result);
	buffer_release(&reply.result);
	rpc_error_clear(&error);
	cJSON_Delete(json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *problem = NULL;
	struct shelf shelf = { .source = source_adopt(file_of(data, size), "input", &problem) };
	struct buffer status = { 0 };

	REQUIRE(!shelf.source != !problem);
	for (size_t i = 0; shelf.source && i < ARRAY_SIZE(questions); i++)
		ask(&shelf, questions[i].method, questions[i].params);
	if (shelf.replay) {
		json_open_object(&status, NULL);
		shelf_put_status(&shelf, &status);
		json_close_object(&status);
		check_json(&status);
	}
	shelf_close(&shelf);
	free(problem);
	return 0;
}
