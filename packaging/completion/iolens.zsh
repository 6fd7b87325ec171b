#compdef iolens iolensd
# SPDX-License-Identifier: MIT

local found line
local -a whole labels

found=$("@DATADIR@/iolens/candidates" "${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}")
if (( $? == 3 )); then
	compset -P '--*='
	_files
	return
fi
for line in ${(f)found}; do
	line=${${${line//\\/\\\\}//:/\\:}/$'\t'/:}
	if [[ $line == *= ]]; then
		labels+=($line)
	else
		whole+=($line)
	fi
done
_describe $service whole -- labels -S ''
