/* SPDX-License-Identifier: MIT */
/* Chooses a method for each filesystem type by trying, and follows the mounts with its hooks. */
#ifndef IOLENS_FS_METHODS_H
#define IOLENS_FS_METHODS_H

#include "daemon/collectors/collector.h"

/* Returns NULL, or why no method can work. */
const char *fs_methods_start(const struct collector_context *context);
void fs_methods_stop(void);
void fs_methods_refresh(void);
bool fs_methods_work(void);
uint64_t fs_methods_new_skips(void);

/* HOOKS_AUTO while the type is not being recorded. */
enum hook_method fs_type_method(enum fs_type type);
bool fs_type_is_mounted(enum fs_type type);
/* The method that a type gets unless trying says otherwise. */
enum hook_method fs_likely_method(void);
/* Why the type is not recorded; or as MEASURED, why not by the best method, if it is not. */
struct coverage fs_type_remark(enum fs_type type);
/* `fs` may be NULL. OP_COUNT asks whether anything is measured. */
struct coverage fs_op_coverage(enum fs_type type, const struct filesystem *fs, enum fs_op op);

#endif
