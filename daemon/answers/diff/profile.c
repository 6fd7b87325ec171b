// SPDX-License-Identifier: MIT
#include "daemon/answers/diff/profile.h"

#include <stdlib.h>

#include "proto/memory.h"

size_t place_of_name(const char *const *names, const char *name)
{
	size_t index = 0;

	while (names[index] && !(name && strcmp(names[index], name) == 0))
		index++;
	return index;
}

struct mount_profile *profile_mount(const struct profile *profile, const char *mount)
{
	BUFFER_FOR_EACH (struct mount_profile, known, &profile->mounts)
		if (strcmp(known->mount, mount) == 0)
			return known;
	return NULL;
}

struct mount_profile *profile_add_mount(struct profile *profile, const char *mount)
{
	struct mount_profile *found = profile_mount(profile, mount);

	if (!found) {
		found = BUFFER_PUSH(&profile->mounts, struct mount_profile);
		*found = (struct mount_profile){ .mount = xstrdup(mount) };
	}
	return found;
}

void profile_add_gap(struct profile *profile, enum fs_op op, bool partial, const char *reason)
{
	struct profile_gap *found = NULL;

	BUFFER_FOR_EACH (struct profile_gap, gap, &profile->gaps)
		if (gap->partial == partial && strcmp(gap->reason, reason) == 0)
			found = gap;
	if (!found && BUFFER_COUNT(&profile->gaps, struct profile_gap) == PROFILE_MOST_GAPS)
		return;
	if (!found) {
		found = BUFFER_PUSH(&profile->gaps, struct profile_gap);
		*found = (struct profile_gap){ .reason = xstrdup(reason), .partial = partial };
	}
	found->ops[op] = true;
}

static double time_of_op(const struct op_profile *op)
{
	return op->sum + op->stuck;
}

static double time_of_mount(const struct mount_profile *mount)
{
	double time = 0;

	for (enum fs_op op = 0; op < OP_COUNT; op++)
		time += time_of_op(&mount->ops[op]);
	return time;
}

static int busiest_mount_first(const void *left, const void *right)
{
	const struct mount_profile *a = left, *b = right;
	double more = time_of_mount(b) - time_of_mount(a);

	return more != 0 ? (more > 0) - (more < 0) : strcmp(a->mount, b->mount);
}

static int busiest_op_first(const void *left, const void *right)
{
	double more = time_of_op(*(struct op_profile *const *)right) -
		      time_of_op(*(struct op_profile *const *)left);

	return (more > 0) - (more < 0);
}

static void trim_ops(struct profile *profile)
{
	struct op_profile *busy[PROFILE_MOST_MOUNTS * OP_COUNT];
	size_t count = 0;

	BUFFER_FOR_EACH (struct mount_profile, mount, &profile->mounts)
		for (enum fs_op op = 0; op < OP_COUNT; op++)
			if (op_is_busy(&mount->ops[op]))
				busy[count++] = &mount->ops[op];
	qsort(busy, count, sizeof(struct op_profile *), busiest_op_first);
	for (size_t i = PROFILE_MOST_BUSY_OPS; i < count; i++) {
		*busy[i] = (struct op_profile){ 0 };
		profile->truncated = true;
	}
}

void profile_trim(struct profile *profile)
{
	struct mount_profile *mounts = BUFFER_ITEMS(&profile->mounts, struct mount_profile);
	size_t count = BUFFER_COUNT(&profile->mounts, struct mount_profile);

	if (!count)
		return;
	qsort(mounts, count, sizeof(*mounts), busiest_mount_first);
	while (count > PROFILE_MOST_MOUNTS) {
		free(mounts[--count].mount);
		profile->truncated = true;
	}
	profile->mounts.length = count * sizeof(*mounts);
	trim_ops(profile);
}

void profile_release(struct profile *profile)
{
	BUFFER_FOR_EACH (struct mount_profile, mount, &profile->mounts)
		free(mount->mount);
	BUFFER_FOR_EACH (struct profile_gap, gap, &profile->gaps)
		free(gap->reason);
	buffer_release(&profile->mounts);
	buffer_release(&profile->gaps);
}
