// SPDX-License-Identifier: MIT
/* iolens enable, iolens disable */
#include "client/cli/commands.h"
#include "client/lib/ask.h"
#include "client/lib/format.h"
#include "client/lib/print.h"
#include "client/lib/text.h"

static int run_switch(struct invocation *invocation)
{
	const char *span = invocation_option(invocation, "for");
	uint64_t ns = 0;
	cJSON *collector;

	if (span && (!parse_duration(span, NS_PER_SECOND, &ns) || !ns))
		return usage_error(invocation, "--for takes a span such as 5m, not \"%s\"", span);
	cJSON *params = cJSON_CreateObject();

	cJSON_AddStringToObject(params, "collector", invocation->words[0]);
	if (span)
		cJSON_AddNumberToObject(params, "for", (double)ns / NS_PER_SECOND);
	int status = ask(invocation, invocation->command->name, params, &collector);

	if (status)
		return status;
	const char *state = json_text(collector, "state");
	const char *reason = json_text(collector, "reason");

	if (invocation->command == &enable_command && text_equal(state, "unavailable")) {
		print_error("%s is unavailable: %s", invocation->words[0],
			    reason ? reason : "see `iolens status`");
		status = EXIT_NO_ANSWER;
	} else if (invocation->json) {
		print_json(collector);
	} else if (json_field(collector, "until")) {
		print_line(STYLE_PLAIN, "%s is %s until %s", invocation->words[0], state,
			   format_clock(json_number(collector, "until")).text);
	} else {
		print_line(STYLE_PLAIN, "%s is %s", invocation->words[0], state);
	}
	cJSON_Delete(collector);
	return status;
}

static const struct command_option options[] = {
	{ "for", "SPAN", "go back to the earlier state after this long" },
	{ 0 },
};

/* Loading programs into a slow machine's kernel takes a while. */
#define SWITCH_TIMEOUT_MS 60000

const struct command enable_command = {
	.name = "enable",
	.synopsis = "COLLECTOR",
	.summary = "Turn a collector on (root only)",
	.details = "`iolens status` lists the collectors.\n",
	.examples = "  sudo iolens enable dcache --for 5m\n",
	.options = options,
	.takes = TAKES_JSON,
	.word_count = 1,
	.timeout_ms = SWITCH_TIMEOUT_MS,
	.needs_daemon = true,
	.run = run_switch,
};

const struct command disable_command = {
	.name = "disable",
	.synopsis = "COLLECTOR",
	.summary = "Turn a collector off (root only)",
	.details = "`iolens status` lists the collectors.\n",
	.examples = "  sudo iolens disable sched --for 1h\n",
	.options = options,
	.takes = TAKES_JSON,
	.word_count = 1,
	.timeout_ms = SWITCH_TIMEOUT_MS,
	.needs_daemon = true,
	.run = run_switch,
};
