// SPDX-License-Identifier: MIT
#include "proto/errors.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "proto/memory.h"

/* How much of an unknown name, and how many valid ones, a message repeats. */
#define QUOTED_BYTES 200
#define LISTED_NAMES 40

const char *rpc_code_kind(enum rpc_code code)
{
#define AS_CASE(id, number, kind)                                                                  \
	case id:                                                                                   \
		return kind;
	switch (code) {
		RPC_ERRORS(AS_CASE)
	}
	return "internal";
}

int rpc_fail(struct rpc_error *error, enum rpc_code code, const char *format, ...)
{
	va_list args;

	/* Formatted first: an argument may be the message that this one replaces. */
	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);
	rpc_error_clear(error);
	error->code = code;
	error->message = message;
	return -1;
}

char *join_names(const char *const *names, size_t most)
{
	char *list = xstrdup("");

	for (size_t i = 0; names[i] && i <= most; i++) {
		char *longer =
			xasprintf("%s%s%s", list, i ? ", " : "", i < most ? names[i] : "...");

		free(list);
		list = longer;
	}
	return list;
}

int rpc_fail_unknown(struct rpc_error *error, enum rpc_code code, const char *what,
		     const char *name, const char *const *valid)
{
	int length = (int)strnlen(name, QUOTED_BYTES);
	char *list = join_names(valid, LISTED_NAMES);

	while (length && (name[length] & 0xc0) == 0x80)
		length--;
	rpc_fail(error, code, "unknown %s \"%.*s%s\"; %s%s", what, length, name,
		 name[length] ? "..." : "", *valid ? "use one of: " : "there are none", list);
	free(list);
	error->valid = cJSON_CreateArray();
	for (; *valid; valid++)
		cJSON_AddItemToArray(error->valid, cJSON_CreateString(*valid));
	return -1;
}

int rpc_fail_unmeasured(struct rpc_error *error, const char *reason, const char *format, ...)
{
	size_t reason_length = strlen(reason);
	va_list args;

	va_start(args, format);
	char *what = xvasprintf(format, args);
	va_end(args);
	rpc_fail(error, RPC_NOT_MEASURED, "%s, because %s", what, reason);
	error->reason = error->message + strlen(error->message) - reason_length;
	free(what);
	return -1;
}

int rpc_error_move(struct rpc_error *error, struct rpc_error *from)
{
	rpc_error_clear(error);
	*error = *from;
	*from = (struct rpc_error){ 0 };
	return -1;
}

void rpc_error_clear(struct rpc_error *error)
{
	free(error->message);
	cJSON_Delete(error->valid);
	*error = (struct rpc_error){ 0 };
}
