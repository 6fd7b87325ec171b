#!/bin/sh
# A login message: install it as /etc/update-motd.d/90-iolens.
iolens line --window 1h --timeout 1s 2>/dev/null \
	'Last hour: {fs.bytes sum op=read} read, {fs.bytes sum op=write} written, fsync p99 {fs.latency p99 op=fsync}'
# The verdict is shown only when something is wrong.
verdict=$(iolens check fs.latency p99 op=fsync --warn 500ms --timeout 1s) ||
	printf '%s\n' "${verdict%% |*}"
