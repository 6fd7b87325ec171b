// SPDX-License-Identifier: MIT
#include "proto/names.h"

#include <stddef.h>

const char *const fs_op_names[] = { FS_OPS(AS_NAME) NULL };
const char *const fs_io_names[] = { FS_IO_KINDS(AS_NAME) NULL };
const char *const cause_names[] = { CAUSES(AS_NAME) NULL };
const char *const fs_type_names[] = { FS_TYPES(AS_NAME) NULL };
const char *const hook_method_names[] = { HOOK_METHODS(AS_NAME) NULL };
const char *const collector_names[] = { COLLECTORS(AS_NAME) NULL };
