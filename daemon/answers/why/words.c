/* SPDX-License-Identifier: MIT */
#include "daemon/answers/why/words.h"

#include <stdlib.h>
#include <string.h>

#include "proto/label.h"

unsigned index_of_name(const char *const *names, const char *name)
{
	unsigned index = 0;

	while (names[index] && strcmp(names[index], name) != 0)
		index++;
	return index;
}

bool is_listed(const char *const *names, const char *name)
{
	return names[index_of_name(names, name)];
}

uint32_t fsid_of_label(const char *label)
{
	return (uint32_t)strtoul(label, NULL, 10);
}

bool same_who(struct who a, struct who b)
{
	return same_text(a.cgroup, b.cgroup) && same_text(a.app, b.app);
}

bool who_is_known(struct who who)
{
	if (!who.app || !strcmp(who.app, LABEL_OTHER))
		return false;
	return *who.cgroup == '/' || (*who.app && strcmp(who.app, LABEL_UNKNOWN) != 0);
}

/* The archive's writes follow a stall and are tiny: naming them would lead the reader astray. */
bool who_may_be_blamed(struct who who)
{
	return who_is_known(who) && strcmp(who.app, "iolens-record") != 0;
}

const char *short_name(struct who who)
{
	return strcmp(who.app, LABEL_UNKNOWN) != 0 ? who.app : who.cgroup;
}

bool cgroup_is_within(const char *cgroup, const char *ancestor)
{
	size_t length = strlen(ancestor);

	return *ancestor == '/' && !strncmp(cgroup, ancestor, length) &&
	       (cgroup[length] == '\0' || cgroup[length] == '/' || length == 1);
}
