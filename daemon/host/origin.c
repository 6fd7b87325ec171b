// SPDX-License-Identifier: MIT
#include "daemon/host/origin.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "daemon/kernel/sysfs.h"
#include "proto/clock.h"

void origin_catch_up(struct origin *origin)
{
	struct utsname system = { 0 };

	_Static_assert(sizeof(system.nodename) <= SYSTEM_NAME_BYTES + 1, "the names fit");
	uname(&system);
	label_escape(origin->host, system.nodename);
	label_escape(origin->kernel, system.release);
}

void origin_describe(struct origin *origin)
{
	uint64_t number;

	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
		number = clock_ns(CLOCK_REALTIME);
	snprintf(origin->instance, sizeof(origin->instance), "%016" PRIx64, number);
	snprintf(origin->version, sizeof(origin->version), "%s", IOLENS_VERSION);
	if (getrandom(&origin->secret, sizeof(origin->secret), GRND_NONBLOCK) < 0)
		origin->secret = clock_ns(CLOCK_REALTIME);
	if (sysfs_text(origin->boot, sizeof(origin->boot), "/proc/sys/kernel/random/boot_id") < 0)
		*origin->boot = '\0';
	origin->pid = (uint32_t)getpid();
	origin_catch_up(origin);
}
