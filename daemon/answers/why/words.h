/* SPDX-License-Identifier: MIT */
/* Label values, and what they stand for. */
#ifndef IOLENS_WHY_WORDS_H
#define IOLENS_WHY_WORDS_H

#include "daemon/answers/why/sources.h"
#include "proto/label_values.h"

/* The list's length for a name that is not in it: OP_COUNT, IO_COUNT or CAUSE_COUNT. */
unsigned index_of_name(const char *const *names, const char *name);
bool is_listed(const char *const *names, const char *name);
uint32_t fsid_of_label(const char *label);

bool same_who(struct who a, struct who b);
/* Whether a cgroup and an app stand for someone in particular. */
bool who_is_known(struct who who);
bool who_may_be_blamed(struct who who);
/* Its app, or its cgroup where only that is known. */
const char *short_name(struct who who);
bool cgroup_is_within(const char *cgroup, const char *ancestor);

#endif
