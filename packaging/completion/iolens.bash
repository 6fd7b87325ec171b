# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completes iolens and iolensd in bash.

# Sets `words` to the line's words without their quoting, `quote` to a quote that is still open,
# and `kept` to the length of the last word's start, which readline will not replace.
# COMP_WORDS would not do: it is also split at = and :.
_iolens_split() {
	local line=${COMP_LINE:0:COMP_POINT} word='' i c
	for ((i = 0; i < ${#line}; i++)); do
		c=${line:i:1}
		if [[ $c == \\ && $quote != \' ]]; then
			word+=${line:++i:1}
		elif [[ $c == "$quote" ]]; then
			quote='' kept=$unquoted_kept
		elif [[ -n $quote ]]; then
			word+=$c
		elif [[ $c == [\'\"] ]]; then
			quote=$c kept=${#word}
		elif [[ $c == [[:space:]] ]]; then
			[[ -z $word ]] || words+=("$word")
			word='' kept=0 unquoted_kept=0
		else
			word+=$c
			[[ $c != [=:] || $COMP_WORDBREAKS != *"$c"* ]] || kept=${#word} unquoted_kept=${#word}
		fi
	done
	words+=("$word")
}

_iolens() {
	local words=() quote='' kept=0 unquoted_kept=0 found word
	_iolens_split
	found=$("@DATADIR@/iolens/candidates" "${words[@]}")
	[[ $? != 3 ]] || compopt -o default
	COMPREPLY=()
	[[ -n $found ]] || return 0
	while IFS=$'\t' read -r word _; do
		[[ $word != *= ]] || compopt -o nospace
		word=${word:kept}
		# Anyone who can mount or name a process chooses these words.
		case $quote in
		\') word=${word//\'/\'\\\'\'} ;;
		\") word=$(sed 's/[\\"$`]/\\&/g; s/!/"\\!"/g' <<<"$word") ;;
		*) printf -v word %q "$word" && word=${word//\\,/,} ;;
		esac
		COMPREPLY+=("$word")
	done <<<"$found"
}

complete -F _iolens iolens iolensd
