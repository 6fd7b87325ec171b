// SPDX-License-Identifier: MIT
#include "daemon/server/rpc.h"

#include <stdlib.h>
#include <string.h>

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

static cJSON *parse_text(const char *text, size_t length, uint32_t max_nesting,
			 struct rpc_error *error)
{
	size_t valid = utf8_valid_length(text);
	enum json_fault fault = json_check(text, length, max_nesting);
	cJSON *message = NULL;

	if (valid < length)
		rpc_fail(error, RPC_PARSE_ERROR,
			 "byte %zu of the request is %s; send UTF-8 text, and write such a byte of "
			 "a name as \\\\xNN",
			 valid + 1, text[valid] ? "not UTF-8" : "a NUL");
	else if (fault == JSON_HOLDS_NUL)
		rpc_fail(error, RPC_PARSE_ERROR,
			 "a string holds \\u0000, which no name can; remove it");
	else if (fault == JSON_TOO_DEEP)
		rpc_fail(
			error, RPC_LIMIT,
			"the request nests deeper than %u levels; flatten it, or raise max_nesting",
			max_nesting);
	else if (fault || !(message = json_parse_exact(text, length)))
		rpc_fail(error, RPC_PARSE_ERROR,
			 "the line is not JSON; send one whole request a line, such as " EXAMPLE);
	return message;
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

cJSON *rpc_parse_line(struct line line, const struct server_limits *limits, struct rpc_error *error)
{
	if (line.too_long) {
		rpc_fail(error, RPC_LIMIT,
			 "the request line is longer than %llu bytes; shorten it, or raise "
			 "max_request",
			 (unsigned long long)limits->max_request_bytes);
		return NULL;
	}

	char *text = memcpy(xcalloc(line.length + 1, 1), line.text, line.length);
	cJSON *message = parse_text(text, line.length, limits->max_nesting, error);

	free(text);
	if (cJSON_IsArray(message) && check_batch(message, limits->max_batch, error)) {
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

void rpc_open_reply(struct buffer *out, const cJSON *id)
{
	json_open_object(out, NULL);
	json_put_text(out, "jsonrpc", "2.0");
	json_put_tree(out, "id", id);
}

void rpc_open_notification(struct buffer *out, uint32_t subscription, const char *topic)
{
	json_open_object(out, NULL);
	json_put_text(out, "jsonrpc", "2.0");
	json_put_text(out, "method", "notify");
	json_open_object(out, "params");
	json_put_u64(out, "subscription", subscription);
	json_put_text(out, "topic", topic);
}

void rpc_put_error(struct buffer *out, const struct rpc_error *error)
{
	/* A message may have cut a quoted name in the middle of a character. */
	char *mended = error->message[utf8_valid_length(error->message)]
			       ? label_from_name(error->message)
			       : NULL;

	json_open_object(out, NULL);
	json_put_rounded(out, "code", error->code);
	json_put_text(out, "message", mended ? mended : error->message);
	json_open_object(out, "data");
	json_put_text(out, "kind", rpc_code_kind(error->code));
	if (error->valid)
		json_put_tree(out, "valid", error->valid);
	json_close_object(out);
	json_close_object(out);
	free(mended);
}
