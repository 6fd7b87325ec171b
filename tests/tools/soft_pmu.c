// SPDX-License-Identifier: MIT
/*
 * Preloaded, it stands in for a PMU: each hardware event becomes the CPU's clock, in nanoseconds.
 * With PMU_ABSENT set, it refuses them as a machine without one does.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define MOST_ARGUMENTS 6

long syscall(long number, ...);

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	void *words[MOST_ARGUMENTS];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < MOST_ARGUMENTS; i++)
		words[i] = va_arg(arguments, void *);
	va_end(arguments);

	struct perf_event_attr *event = words[0];

	if (number == SYS_perf_event_open && event->type == PERF_TYPE_HARDWARE) {
		if (getenv("PMU_ABSENT")) {
			errno = ENOENT;
			return -1;
		}
		event->type = PERF_TYPE_SOFTWARE;
		event->config = PERF_COUNT_SW_CPU_CLOCK;
	}
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
