#!/bin/sh
# A waybar module for the filesystem of a path (default /). Its class is ok, warning, critical or
# unknown. In waybar's config:
#   "custom/iolens": {"exec": "/path/to/waybar.sh", "return-type": "json", "interval": 5, "escape": true}
path=${1:-/}
text=$(iolens line 'fsync {fs.latency p99 op=fsync}' "$path" 2>/dev/null)
verdict=$(iolens check fs.latency p99 op=fsync "$path" --warn 50ms --crit 500ms --timeout 1s)
jq -cn --arg text "$text" --arg verdict "${verdict%% |*}" --argjson state $? \
	'{text: $text, tooltip: $verdict, class: ["ok", "warning", "critical", "unknown"][$state]}'
