// SPDX-License-Identifier: MIT
/* The methods `profile`, a digest of a window, and `diff`, a window against such a digest. */
#include <stdlib.h>

#include "daemon/answers/diff/comparison.h"
#include "daemon/answers/diff/profiler.h"
#include "proto/memory.h"

struct task {
	struct profiler profiler;
	struct profile before;
};

static void release(void *state)
{
	struct task *task = state;

	profiler_release(&task->profiler);
	profile_release(&task->before);
	free(task);
}

static size_t bytes(const void *state)
{
	return batch_bytes(&((const struct task *)state)->profiler.batch);
}

static int step_profile(void *state, struct buffer *result, struct rpc_error *error)
{
	struct profiler *profiler = &((struct task *)state)->profiler;
	int status = profiler_work(profiler, error);

	if (status)
		return status;
	profile_trim(&profiler->profile);
	profile_put(result, &profiler->profile);
	return 0;
}

static int step_diff(void *state, struct buffer *result, struct rpc_error *error)
{
	struct task *task = state;
	int status = profiler_work(&task->profiler, error);

	if (status)
		return status;

	struct profile_comparison comparison =
		profiles_compare(&task->profiler.profile, &task->before);

	profile_comparison_put(result, &comparison);
	profile_comparison_release(&comparison);
	return 0;
}

static int call_profile(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	struct task *task = xcalloc(1, sizeof(*task));

	if (profiler_start(&task->profiler, request, error)) {
		release(task);
		return -1;
	}
	reply->job = (struct job){ task, step_profile, release, bytes };
	return 0;
}

static int call_diff(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	struct task *task = xcalloc(1, sizeof(*task));

	if (profile_parse(&task->before, json_field(request->params, "against"), error) ||
	    profiler_start(&task->profiler, request, error)) {
		release(task);
		return -1;
	}
	reply->job = (struct job){ task, step_diff, release, bytes };
	return 0;
}

const struct method profile_method = {
	.name = "profile",
	.params = (const char *const[]){ "where", "not", "window", "start", "end", NULL },
	.call = call_profile,
};

const struct method diff_method = {
	.name = "diff",
	.params =
		(const char *const[]){ "where", "not", "window", "start", "end", "against", NULL },
	.call = call_diff,
};
