# shellcheck shell=bash
# Source this from ~/.bashrc: the prompt shows the fsync p99 of the current folder's filesystem.
iolens_prompt() {
	local status=$?
	iolens line --window 10s 'fsync {fs.latency p99 op=fsync}' "$PWD" 2>/dev/null
	return "$status"
}
PS1='[$(iolens_prompt)] \w\$ '
