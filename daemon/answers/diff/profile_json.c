// SPDX-License-Identifier: MIT
/* A profile as the method `profile` gives it, and as `diff` takes it back. */
#include <math.h>
#include <stddef.h>

#include "daemon/answers/diff/profile.h"
#include "proto/memory.h"

/* Keeps every sum and product of figures finite, and within what the JSON writer prints. */
#define LARGEST_FIGURE 1e19
#define SHORTEST_COVERED 0.001

static const struct {
	const char *name;
	size_t offset;
	bool whole;
} figures[] = {
	{ "covered", offsetof(struct op_profile, covered), false },
	{ "count", offsetof(struct op_profile, count), true },
	{ "sum", offsetof(struct op_profile, sum), true },
	{ "p99", offsetof(struct op_profile, p99), true },
	{ "bytes", offsetof(struct op_profile, bytes), true },
	{ "stuck", offsetof(struct op_profile, stuck), true },
	{ "rate_noise", offsetof(struct op_profile, rate_noise), false },
	{ "mean_noise", offsetof(struct op_profile, mean_noise), false },
};

static void put_names(struct buffer *out, const char *name, const char *const *names,
		      const bool *chosen)
{
	json_open_list(out, name);
	for (size_t i = 0; names[i]; i++)
		if (chosen[i])
			json_put_text(out, NULL, names[i]);
	json_close_list(out);
}

static void put_operation(struct buffer *out, enum fs_op id, const struct op_profile *op)
{
	json_open_object(out, NULL);
	json_put_text(out, "op", fs_op_names[id]);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		double value = *(const double *)((const char *)op + figures[i].offset);

		if (figures[i].whole)
			json_put_u64(out, figures[i].name, (uint64_t)value);
		else
			json_put_rounded(out, figures[i].name, value);
	}
	json_open_list(out, "causes");
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		if (op->cause_ns[cause] <= 0)
			continue;
		json_open_object(out, NULL);
		json_put_text(out, "cause", cause_names[cause]);
		json_put_u64(out, "time", (uint64_t)op->cause_ns[cause]);
		json_close_object(out);
	}
	json_close_list(out);
	json_close_object(out);
}

static void put_mount(struct buffer *out, const struct mount_profile *mount)
{
	bool idle[OP_COUNT], partial[OP_COUNT];
	double idle_for = INFINITY;

	json_open_object(out, NULL);
	json_put_text(out, "mount", mount->mount);
	json_open_list(out, "operations");
	for (enum fs_op id = 0; id < OP_COUNT; id++) {
		const struct op_profile *op = &mount->ops[id];

		partial[id] = op->covered > 0 && op->partial;
		idle[id] = op->covered > 0 && !op_is_busy(op);
		if (idle[id])
			idle_for = fmin(idle_for, op->covered);
		else if (op->covered > 0)
			put_operation(out, id, op);
	}
	json_close_list(out);
	put_names(out, "idle", fs_op_names, idle);
	json_put_rounded(out, "idle_for", idle_for);
	put_names(out, "partial", fs_op_names, partial);
	json_close_object(out);
}

void profile_put_span(struct buffer *out, const struct profile *profile)
{
	json_put_rounded(out, "start", profile->start);
	json_put_rounded(out, "end", profile->end);
	json_put_rounded(out, "covered", profile->covered);
	json_put_u64(out, "lost", (uint64_t)profile->lost);
	json_put_bool(out, "truncated", profile->truncated);
	json_open_list(out, "unmeasured");
	BUFFER_FOR_EACH (const struct profile_gap, gap, &profile->gaps) {
		json_open_object(out, NULL);
		put_names(out, "ops", fs_op_names, gap->ops);
		json_put_bool(out, "partial", gap->partial);
		json_put_text(out, "reason", gap->reason);
		json_close_object(out);
	}
	json_close_list(out);
}

void profile_put(struct buffer *out, const struct profile *profile)
{
	json_open_object(out, NULL);
	profile_put_span(out, profile);
	put_names(out, "causes", cause_names, profile->tells_apart);
	json_open_list(out, "filesystems");
	BUFFER_FOR_EACH (const struct mount_profile, mount, &profile->mounts)
		put_mount(out, mount);
	json_close_list(out);
	json_close_object(out);
}

/* The readers return the name of the first field that is wrong, or NULL. */

static const char *read_figure(const cJSON *object, const char *name, double *value)
{
	*value = json_number(object, name);
	return *value >= 0 && *value <= LARGEST_FIGURE ? NULL : name;
}

/* Names that a later release has added are passed over, here and below. */
static void read_names(const cJSON *list, const char *const *names, bool *chosen)
{
	const cJSON *item;

	cJSON_ArrayForEach (item, list) {
		size_t index = place_of_name(names, cJSON_GetStringValue(item));

		if (names[index])
			chosen[index] = true;
	}
}

static const char *read_operation(const cJSON *json, struct op_profile *op)
{
	const cJSON *share;

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		if (read_figure(json, figures[i].name, (double *)((char *)op + figures[i].offset)))
			return figures[i].name;
	if (op->count != floor(op->count))
		return "count";
	if (op->covered < SHORTEST_COVERED)
		*op = (struct op_profile){ 0 };
	cJSON_ArrayForEach (share, json_field(json, "causes")) {
		size_t cause = place_of_name(cause_names, json_text(share, "cause"));

		if (cause < CAUSE_COUNT && read_figure(share, "time", &op->cause_ns[cause]))
			return "time";
	}
	return NULL;
}

static const char *read_mount(const cJSON *json, struct profile *profile)
{
	bool idle[OP_COUNT] = { false }, partial[OP_COUNT] = { false };
	const cJSON *operation;

	if (!json_text(json, "mount"))
		return "mount";

	struct op_profile *ops = profile_add_mount(profile, json_text(json, "mount"))->ops;

	cJSON_ArrayForEach (operation, json_field(json, "operations")) {
		size_t op = place_of_name(fs_op_names, json_text(operation, "op"));
		const char *wrong = op < OP_COUNT ? read_operation(operation, &ops[op]) : NULL;

		if (wrong)
			return wrong;
	}
	read_names(json_field(json, "idle"), fs_op_names, idle);
	read_names(json_field(json, "partial"), fs_op_names, partial);
	for (enum fs_op op = 0; op < OP_COUNT; op++) {
		ops[op].partial = partial[op];
		if (idle[op] && read_figure(json, "idle_for", &ops[op].covered))
			return "idle_for";
		if (ops[op].covered < SHORTEST_COVERED)
			ops[op].covered = 0;
	}
	return NULL;
}

static const char *read_gap(const cJSON *json, struct profile *profile)
{
	bool ops[OP_COUNT] = { false };

	if (!json_text(json, "reason"))
		return "reason";
	read_names(json_field(json, "ops"), fs_op_names, ops);
	for (enum fs_op op = 0; op < OP_COUNT; op++)
		if (ops[op])
			profile_add_gap(profile, op, cJSON_IsTrue(json_field(json, "partial")),
					json_text(json, "reason"));
	return NULL;
}

static const char *read_profile(const cJSON *json, struct profile *profile)
{
	const cJSON *mounts = json_field(json, "filesystems"), *item;
	const char *wrong = NULL;

	if (!cJSON_IsArray(mounts) || cJSON_GetArraySize(mounts) > PROFILE_MOST_MOUNTS)
		return "filesystems";
	if ((wrong = read_figure(json, "start", &profile->start)) ||
	    (wrong = read_figure(json, "end", &profile->end)) ||
	    (wrong = read_figure(json, "covered", &profile->covered)) ||
	    (wrong = read_figure(json, "lost", &profile->lost)))
		return wrong;
	profile->truncated = cJSON_IsTrue(json_field(json, "truncated"));
	read_names(json_field(json, "causes"), cause_names, profile->tells_apart);
	cJSON_ArrayForEach (item, mounts)
		if ((wrong = read_mount(item, profile)))
			return wrong;
	cJSON_ArrayForEach (item, json_field(json, "unmeasured"))
		if ((wrong = read_gap(item, profile)))
			return wrong;
	return NULL;
}

int profile_parse(struct profile *profile, const cJSON *json, struct rpc_error *error)
{
	const char *wrong = read_profile(json, profile);

	if (!wrong)
		return 0;
	return rpc_fail(
		error, RPC_INVALID_PARAMS,
		"`against` must be a result of the method `profile`, unchanged; its `%s` is "
		"missing or wrong",
		wrong);
}
