#!/bin/sh
# Without the client: the count and p99 (in ns) of each operation on a mount point (default /).
jq -cn --arg mount "${1:-/}" '{jsonrpc: "2.0", id: 1, method: "query",
	params: {metric: "fs.latency", where: {mount: $mount}, by: ["op"], window: 60}}' |
	socat -t 10 - "UNIX-CONNECT:${IOLENS_SOCKET:-/run/iolens/iolens.sock}" |
	jq -nr 'input | if .error then .error.message + "\n" | halt_error(1)
		else .result.rows[] | [.labels.op, .count, .p99] | @tsv end'
