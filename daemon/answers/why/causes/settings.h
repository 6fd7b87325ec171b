/* SPDX-License-Identifier: MIT */
/* The limits that were in force during a finding. */
#ifndef IOLENS_WHY_SETTINGS_H
#define IOLENS_WHY_SETTINGS_H

#include "daemon/answers/why/finding.h"

/* The next one whose file has this name, from `*at` on, which starts at 0. False after the last. */
bool setting_next(struct finding *finding, const char *name, size_t *at, struct setting *setting);
/* A cgroup's own. Without a value, and with the bare name, if it was not recorded. */
struct setting setting_of_cgroup(struct finding *finding, const char *cgroup, const char *name);
/* Whether its path or its value names a device beneath the finding, or none is known. */
bool setting_is_of_its_devices(const struct finding *finding, struct setting setting);
/* For the verdict's `settings`. */
void note_setting(struct finding *finding, struct setting setting);
/* All of that name that are the host's, or of the finding's devices. Returns how many. */
size_t note_settings_named(struct finding *finding, const char *name);
const char *setting_name(struct setting setting);

#endif
