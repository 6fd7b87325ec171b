// SPDX-License-Identifier: MIT
#include "daemon/server/rpc.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/answers/method.h"
#include "proto/json.h"
#include "proto/label.h"
#include "proto/memory.h"

#define EXAMPLE "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"status\"}"

bool rpc_line_is_blank(struct line line)
{
	for (size_t i = 0; i < line.length; i++)
		if (line.text[i] != ' ' && line.text[i] != '\t' && line.text[i] != '\r')
			return false;
	return !line.too_long;
}

/* Before parsing, so that depth costs no stack. */
static int check_text(const char *text, size_t length, uint32_t max_nesting,
		      struct rpc_error *error)
{
	size_t valid = utf8_valid_length(text);
	bool in_string = false;
	long depth = 0;

	if (valid < length)
		return rpc_fail(error, RPC_PARSE_ERROR,
				"byte %zu of the request is %s; send UTF-8 text, and write such a "
				"byte of a name as \\\\xNN",
				valid + 1, text[valid] ? "not UTF-8" : "a NUL");
	for (; *text; text++) {
		if (*text == '"') {
			in_string = !in_string;
		} else if (in_string && *text == '\\' && text[1]) {
			if (strncmp(++text, "u0000", 5) == 0)
				return rpc_fail(
					error, RPC_PARSE_ERROR,
					"a string holds \\u0000, which no name can; remove it");
		} else if (!in_string) {
			depth += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
		}
		if (depth > (long)max_nesting)
			return rpc_fail(error, RPC_LIMIT,
					"the request nests deeper than %u levels; flatten it, or "
					"raise max_nesting",
					max_nesting);
	}
	return 0;
}

static int check_batch(const cJSON *batch, uint32_t max_batch, struct rpc_error *error)
{
	int count = cJSON_GetArraySize(batch);

	if (!count)
		return rpc_fail(error, RPC_INVALID_REQUEST,
				"the batch is empty; put a request in it");
	if ((uint32_t)count > max_batch)
		return rpc_fail(error, RPC_LIMIT,
				"the batch has %d requests, and the limit is %u; split it, or "
				"raise max_batch",
				count, max_batch);
	return 0;
}

cJSON *rpc_parse_line(struct line line, const struct config *config, struct rpc_error *error)
{
	cJSON *message = NULL;

	if (line.too_long) {
		rpc_fail(error, RPC_LIMIT,
			 "the request line is longer than %llu bytes; shorten it, or raise "
			 "max_request",
			 (unsigned long long)config->max_request_bytes);
		return NULL;
	}

	char *text = memcpy(xcalloc(line.length + 1, 1), line.text, line.length);

	if (check_text(text, line.length, config->max_nesting, error) == 0) {
		message = json_parse_exact(text, line.length);
		if (!message)
			rpc_fail(error, RPC_PARSE_ERROR,
				 "the line is not JSON; send one whole request a line, such "
				 "as " EXAMPLE);
	}
	free(text);
	if (cJSON_IsArray(message) && check_batch(message, config->max_batch, error)) {
		cJSON_Delete(message);
		return NULL;
	}
	return message;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *repeated_key(const cJSON *object)
{
	const char **keys = xcalloc((size_t)cJSON_GetArraySize(object), sizeof(*keys));
	const char *repeated = NULL;
	size_t count = 0;

	for (const cJSON *child = object->child; child; child = child->next)
		keys[count++] = child->string;
	qsort(keys, count, sizeof(*keys), compare_names);
	for (size_t i = 1; i < count && !repeated; i++)
		if (strcmp(keys[i - 1], keys[i]) == 0)
			repeated = keys[i];
	free(keys);
	return repeated;
}

/* JSON leaves open which of two equal keys counts, and either choice could be the wrong filter. */
static const char *repeated_key_within(const cJSON *value)
{
	const char *repeated = cJSON_IsObject(value) ? repeated_key(value) : NULL;

	for (const cJSON *child = value->child; child && !repeated; child = child->next)
		repeated = repeated_key_within(child);
	return repeated;
}

static int read_envelope(const cJSON *request, struct rpc_call *call, struct rpc_error *error)
{
	static const char *const members[] = { "jsonrpc", "id", "method", "params", NULL };

	if (!cJSON_IsObject(request))
		return rpc_fail(error, RPC_INVALID_REQUEST,
				"a request must be an object, such as " EXAMPLE);

	const cJSON *id = cJSON_GetObjectItemCaseSensitive(request, "id");
	const char *version = json_text(request, "jsonrpc");
	const char *unknown = unknown_key(request, members);
	const char *repeated = repeated_key(request);

	if (id && !cJSON_IsString(id) && !cJSON_IsNumber(id) && !cJSON_IsNull(id))
		return rpc_fail(error, RPC_INVALID_REQUEST,
				"\"id\" must be a number, a string or null");
	call->id = id;
	call->method = json_text(request, "method");
	if (unknown)
		return rpc_fail_unknown(error, RPC_INVALID_REQUEST, "request member", unknown,
					members);
	if (repeated)
		return rpc_fail(error, RPC_INVALID_REQUEST, "\"%s\" is given twice; give it once",
				repeated);
	if (!version || strcmp(version, "2.0") != 0)
		return rpc_fail(error, RPC_INVALID_REQUEST,
				"a request needs \"jsonrpc\":\"2.0\", as in " EXAMPLE);
	if (!call->method)
		return rpc_fail(error, RPC_INVALID_REQUEST,
				"a request needs a \"method\" that is a string, as in " EXAMPLE);
	return 0;
}

int rpc_read_call(const cJSON *request, struct rpc_call *call, struct rpc_error *error)
{
	const cJSON *params = json_field(request, "params");

	*call = (struct rpc_call){ .params = &no_params };
	if (read_envelope(request, call, error))
		return -1;
	if (params && !cJSON_IsObject(params) && !cJSON_IsArray(params))
		return rpc_fail(error, RPC_INVALID_REQUEST,
				"\"params\" must be an object of named parameters");
	call->is_notification = !call->id;
	/* Some libraries send an empty list for no parameters. */
	if (!params || !params->child)
		return 0;
	if (cJSON_IsArray(params))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"parameters go by name; make \"params\" an object");

	const char *repeated = repeated_key_within(params);

	if (repeated)
		return rpc_fail(
			error, RPC_INVALID_PARAMS,
			"\"%s\" is given twice; give it once, with a list for several values",
			repeated);
	call->params = params;
	return 0;
}

char *rpc_reply_opening(const cJSON *id)
{
	char *id_text = id ? json_print_exact(id) : xstrdup("null");
	char *opening = xasprintf("{\"jsonrpc\":\"2.0\",\"id\":%s,", id_text);

	free(id_text);
	return opening;
}

char *rpc_error_text(const struct rpc_error *error)
{
	cJSON *object = cJSON_CreateObject();
	/* A message may have cut a quoted name in the middle of a character. */
	char *mended = error->message[utf8_valid_length(error->message)]
			       ? label_from_name(error->message)
			       : NULL;

	cJSON_AddNumberToObject(object, "code", error->code);
	json_add_text(object, "message", mended ? mended : error->message);

	cJSON *data = cJSON_AddObjectToObject(object, "data");

	json_add_text(data, "kind", rpc_code_kind(error->code));
	if (error->valid)
		cJSON_AddItemReferenceToObject(data, "valid", error->valid);

	char *text = cJSON_PrintUnformatted(object);

	cJSON_Delete(object);
	free(mended);
	return text;
}
