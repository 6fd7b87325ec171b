// SPDX-License-Identifier: MIT
#include "daemon/answers/query/span.h"

#include <math.h>
#include <string.h>

#include "proto/json.h"

/* These keep every time within 64 bits of nanoseconds, and catch milliseconds given as seconds. */
#define LONGEST_WINDOW 1e9
#define LATEST_UNIX_TIME 5e9

static int64_t ns_of(double seconds)
{
	return llround(seconds * 1e9);
}

struct span span_between(int64_t start_ns, int64_t end_ns)
{
	return (struct span){ .start_ns = start_ns, .end_ns = end_ns, .given = true };
}

struct span span_last(double seconds, struct moment now)
{
	struct span span =
		span_between((int64_t)now.mono_ns - ns_of(seconds), (int64_t)now.mono_ns);

	span.trailing = true;
	return span;
}

static int parse_time(const cJSON *time, struct moment now, int64_t *ns, struct rpc_error *error)
{
	if (!time)
		return 0;
	if (!cJSON_IsNumber(time) ||
	    !(time->valuedouble >= 0 && time->valuedouble <= LATEST_UNIX_TIME))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`%s` must be a Unix time in seconds, such as %.0f", time->string,
				now.unix_seconds);
	*ns = (int64_t)now.mono_ns + ns_of(time->valuedouble - now.unix_seconds);
	return 0;
}

int span_parse(struct span *span, const cJSON *params, struct moment now, struct rpc_error *error)
{
	const cJSON *window = json_field(params, "window");
	const cJSON *start = json_field(params, "start");
	const cJSON *end = json_field(params, "end");

	if (cJSON_IsString(window) && strcmp(window->valuestring, "total") == 0) {
		if (start || end)
			return rpc_fail(
				error, RPC_INVALID_PARAMS,
				"a `window` of \"total\" runs from the daemon's start until "
				"now; leave out `start` and `end`");
		*span = span_between(0, (int64_t)now.mono_ns);
		span->total = true;
		return 0;
	}

	double seconds = window ? cJSON_GetNumberValue(window) : DEFAULT_WINDOW_SECONDS;

	if (!(seconds > 0 && seconds <= LONGEST_WINDOW))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`window` must be a number of seconds above 0 and up to %.0f, or "
				"\"total\"",
				LONGEST_WINDOW);
	if (window && start && end)
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"`window`, `start` and `end` cannot all be given; leave one out");
	*span = span_last(seconds, now);
	span->given = window || start || end;
	span->trailing = !start && !end;
	if (parse_time(start, now, &span->start_ns, error) ||
	    parse_time(end, now, &span->end_ns, error))
		return -1;
	if (start && end && span->start_ns >= span->end_ns)
		return rpc_fail(error, RPC_INVALID_PARAMS, "`start` must be before `end`");
	if (start && window)
		span->end_ns = span->start_ns + ns_of(seconds);
	else if (end && !start)
		span->start_ns = span->end_ns - ns_of(seconds);
	else if (span->end_ns < span->start_ns)
		span->end_ns = span->start_ns;
	return 0;
}
