/* SPDX-License-Identifier: MIT */
/* What the tests' programs share. Each function exits with a message when it fails. */
#ifndef IOLENS_TESTS_TOOL_H
#define IOLENS_TESTS_TOOL_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

uint64_t now_ns(void);
unsigned long parse_number(const char *text);
/* Zeroed, and aligned for direct I/O. */
void *allocate_pages(size_t size);
/* Moves the calling thread to one of the CPUs that the program started with, counting round. */
void pin_to_cpu(unsigned int index);
void join_cgroup(const char *folder);
/* As fork(). Moving a child there instead would wait for a grace period each time. */
pid_t fork_into_cgroup(const char *folder);
/* Prints "ready", then waits for a line on standard input. */
void wait_for_go(void);
void wait_for_end_of_input(void);

#endif
