/* SPDX-License-Identifier: MIT */
/* The commands, in the order of the help. X(name) stands for `name_command`. */
#ifndef IOLENS_COMMANDS_H
#define IOLENS_COMMANDS_H

#include "client/lib/command.h"

/* clang-format off */
#define COMMANDS(X) \
	X(overview) \
	X(why) \
	X(slow) \
	X(stuck) \
	X(files) \
	X(procs) \
	X(diff) \
	X(report) \
	X(fs) \
	X(block) \
	X(runq) \
	X(waits) \
	X(cache) \
	X(ext4) \
	X(xfs) \
	X(mounts) \
	X(metrics) \
	X(status) \
	X(hist) \
	X(query) \
	X(get) \
	X(check) \
	X(line) \
	X(save) \
	X(record) \
	X(name_pods) \
	X(prometheus) \
	X(netdata) \
	X(enable) \
	X(disable)

/* Those with libraries of their own are programs of their own: iolens-NAME. */
#define FRONT_ENDS(X) \
	X(top, "Watch filesystems, disks and apps on a full screen") \
	X(web, "Serve the dashboard, and /metrics for Prometheus")
/* clang-format on */

#define AS_DECLARATION(name) extern const struct command name##_command;
COMMANDS(AS_DECLARATION)
#undef AS_DECLARATION

#endif
