/* SPDX-License-Identifier: MIT */
/* System calls by name, so that one table serves every architecture. */
#ifndef IOLENS_PROTO_SYSTEM_CALLS_H
#define IOLENS_PROTO_SYSTEM_CALLS_H

#include <stdbool.h>

#include "proto/names.h"

/* Whether a list with spaces between its words has this one. */
bool has_word(const char *words, const char *word);
/* For a value of wait.latency's `call`. OP_COUNT when it is no operation. */
enum fs_op op_of_system_call(const char *name);

#endif
