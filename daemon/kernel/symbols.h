/* SPDX-License-Identifier: MIT */
/* The names that the compiler gave to the kernel's functions. */
#ifndef IOLENS_KERNEL_SYMBOLS_H
#define IOLENS_KERNEL_SYMBOLS_H

/*
 * The copy that replaced a static function, such as NAME.isra.0, or NULL. Its arguments may differ.
 * Release with free().
 */
char *kernel_function_copy(const char *function);

#endif
