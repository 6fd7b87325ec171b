/* SPDX-License-Identifier: MIT */
/* host.settings: the limits and settings that bear on a tick's waits, with their values. */
#ifndef IOLENS_HOST_SETTINGS_H
#define IOLENS_HOST_SETTINGS_H

#include "daemon/recording/recording.h"

/* When all else is in the open tick. Without a symptom there, it reads no file. */
void host_settings_record(struct recording *recording);

#endif
