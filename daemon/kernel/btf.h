/* SPDX-License-Identifier: MIT */
/* Questions to the running kernel's type information. `module` may be NULL, or built in. */
#ifndef IOLENS_BTF_H
#define IOLENS_BTF_H

#include <stdbool.h>

/* How many arguments a function takes, or -1 when BTF does not know it. */
int kernel_function_arity(const char *module, const char *function);
/* Its number in BTF, or 0. *in_module tells whether that is the module's BTF or the kernel's. */
int kernel_function_id(const char *module, const char *function, bool *in_module);
/* Whether that argument, counted from 0, points to the named struct. */
bool kernel_function_takes(const char *module, const char *function, int argument,
			   const char *struct_name);
bool kernel_has_tracepoint(const char *module, const char *tracepoint);
/* In bytes, or -1. */
int kernel_field_offset(const char *module, const char *struct_name, const char *field);
/* Of a constant in one of the kernel's own enums, named or not; or -1. */
int kernel_constant(const char *name);

/* Frees the megabytes that the questions above keep. The collector table does so after its work. */
void kernel_btf_release(void);

#endif
