/* SPDX-License-Identifier: MIT */
/* The part of the settings that the collectors go by. */
#ifndef IOLENS_COLLECTOR_SETTINGS_H
#define IOLENS_COLLECTOR_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "proto/names.h"

struct collector_config {
	bool enabled;
	bool attribution; /* its own key, else [daemon]'s */
};

struct collector_settings {
	enum hook_method hooks;
	struct collector_config collectors[COLLECTOR_COUNT];
	bool fs_type_enabled[FS_TYPE_COUNT];
	uint64_t slow_ns[OP_COUNT];
	bool slow_is_set[OP_COUNT];
};

#endif
