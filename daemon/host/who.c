// SPDX-License-Identifier: MIT
#include "daemon/host/who.h"

#include <string.h>

#include "daemon/host/cgroups.h"

static const struct app_group *apps;
static size_t app_count;

void who_use_groups(const struct app_group *groups, size_t count)
{
	apps = groups;
	app_count = count;
}

/* The first group that matches wins. */
static const char *group_of(const char *name, const char *cgroup)
{
	for (size_t i = 0; i < app_count; i++) {
		const struct app_group *group = &apps[i];

		for (size_t p = 0; p < group->pattern_count; p++)
			if (label_matches(group->patterns[p],
					  group->patterns[p][0] == '/' ? cgroup : name))
				return group->name;
	}
	return name;
}

void who_label(struct who_labels *labels, const struct who *who)
{
	char comm[sizeof(who->comm) + 1] = { 0 };

	if (!who->cgroup_id || who->cgroup_id == WHO_FOLDED) {
		labels->cgroup = labels->app = who->cgroup_id ? LABEL_OTHER : "";
		return;
	}
	const struct cgroup_name *cgroup = cgroup_by_id(who->cgroup_id);

	memcpy(comm, who->comm, sizeof(who->comm));
	label_escape(labels->name, comm);
	labels->cgroup = cgroup ? cgroup->label : LABEL_OTHER;
	labels->app = group_of(labels->name, labels->cgroup);
}
