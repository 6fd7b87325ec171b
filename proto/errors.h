/* SPDX-License-Identifier: MIT */
/* The protocol's error codes, and an error on its way to a client. */
#ifndef IOLENS_ERRORS_H
#define IOLENS_ERRORS_H

#include <cjson/cJSON.h>

#define RPC_ERRORS(X)                                                                              \
	X(RPC_PARSE_ERROR, -32700, "parse_error")                                                  \
	X(RPC_INVALID_REQUEST, -32600, "invalid_request")                                          \
	X(RPC_UNKNOWN_METHOD, -32601, "unknown_method")                                            \
	X(RPC_INVALID_PARAMS, -32602, "invalid_params")                                            \
	X(RPC_INTERNAL, -32603, "internal")                                                        \
	X(RPC_NOT_MEASURED, -32001, "not_measured")                                                \
	X(RPC_NOT_MOUNTED, -32002, "not_mounted")                                                  \
	X(RPC_PERMISSION, -32003, "permission")                                                    \
	X(RPC_LIMIT, -32004, "limit")

#define AS_CODE(id, code, kind) id = (code),
enum rpc_code {
	RPC_ERRORS(AS_CODE)
};
#undef AS_CODE

/* Starts zeroed. */
struct rpc_error {
	enum rpc_code code;
	char *message;
	const char *reason; /* of RPC_NOT_MEASURED: the end of the message, after "because" */
	cJSON *valid;       /* an array of the valid names, or NULL */
};

const char *rpc_code_kind(enum rpc_code code);
/* Fills in the error and returns -1. */
int rpc_fail(struct rpc_error *error, enum rpc_code code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* The same for `unknown WHAT "NAME"`, naming the valid ones. valid ends with NULL. */
int rpc_fail_unknown(struct rpc_error *error, enum rpc_code code, const char *what,
		     const char *name, const char *const *valid);
/* The same for `WHAT, because REASON`, where the format gives WHAT. */
int rpc_fail_unmeasured(struct rpc_error *error, const char *reason, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Hands an error on, and leaves `from` zeroed. Returns -1. */
int rpc_error_move(struct rpc_error *error, struct rpc_error *from);
void rpc_error_clear(struct rpc_error *error);

/* "a, b, c", with "..." after `most` names. names ends with NULL. Release with free(). */
char *join_names(const char *const *names, size_t most);

#endif
