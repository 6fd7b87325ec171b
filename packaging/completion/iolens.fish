# SPDX-License-Identifier: MIT
# Completes iolens and iolensd in fish.

function __iolens_candidates
    set -l partial (commandline --current-token --cut-at-cursor)
    set -l plain (string unescape -- $partial)
    "@DATADIR@/iolens/candidates" (commandline --current-process --tokenize --cut-at-cursor) "$plain"
    if test $status = 3
        __fish_complete_path (string replace --regex -- '^--[a-z-]+=' '' "$partial")
    end
end

for program in iolens iolensd
    complete --command $program --erase
    complete --command $program --no-files --arguments '(__iolens_candidates)'
end
