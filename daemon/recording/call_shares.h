/* SPDX-License-Identifier: MIT */
/* How single calls share a list that cannot hold them all. */
#ifndef IOLENS_CALL_SHARES_H
#define IOLENS_CALL_SHARES_H

#include "daemon/recording/call_log.h"

/*
 * Each of these reorders the calls, so that any first part is what should stay of them: every
 * filesystem in turn, within it every app, and within that every cgroup; the longest first.
 */
void calls_share_present(const struct call_record **calls, size_t count);
/* Every period of a filesystem has a share too, and a recent one has more. */
void calls_share_past(const struct call_record **calls, size_t count);

/*
 * Keeps about `most` at the start, and returns how many. The others are added to the `left_out`
 * of one that differs only in its task and file. Where there is none, one more stays, with the
 * cgroup and app LABEL_OTHER.
 */
size_t calls_fold(struct call_record **calls, size_t count, size_t most);

#endif
