/* SPDX-License-Identifier: MIT */
/*
 * Programs in the sections `fentry.aimed` and `fexit.aimed`, whose function is named at run time.
 * libbpf would take the first of that name in any module, and search all of the kernel's types
 * again for each module that it passes: seconds, on a host with a hundred of them.
 */
#ifndef IOLENS_TARGETS_H
#define IOLENS_TARGETS_H

#include <bpf/libbpf.h>

/* Once, before any object is opened. */
void targets_register(void);
/* Before the program is loaded. The names must last. `module` may be built in. */
void target_set(const struct bpf_program *program, const char *module, const char *function);
/* After an object's load, or when it is closed without one. */
void targets_forget(const struct bpf_object *object);

#endif
