/* SPDX-License-Identifier: MIT */
/* Function hooks on mount changes. Trying them also shows which methods this kernel allows. */
#ifndef IOLENS_MOUNT_HOOKS_H
#define IOLENS_MOUNT_HOOKS_H

#include "proto/names.h"

void mount_hooks_start(enum hook_method wanted);
void mount_hooks_stop(void);
/* The method that reports mount changes; HOOKS_AUTO when neither does. */
enum hook_method mount_hooks_method(void);
/* Why HOOKS_FENTRY or HOOKS_KPROBE cannot be used at all, or NULL. */
const char *function_hooks_refusal(enum hook_method method);

#endif
