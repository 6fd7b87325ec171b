// SPDX-License-Identifier: MIT
#include "client/cli/plugin.h"

#include "client/lib/text.h"
#include "proto/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct {
	const char *name, *short_name;
	int severity;
} states[] = {
	[PLUGIN_OK] = { "OK", "ok", 0 },
	[PLUGIN_WARNING] = { "WARNING", "warn", 1 },
	[PLUGIN_UNKNOWN] = { "UNKNOWN", "unknown", 2 },
	[PLUGIN_CRITICAL] = { "CRITICAL", "crit", 3 },
};

static const struct plugin_unit {
	const char *unit, *symbol;
	double factor;
} plugin_units[] = {
	{ "count", "", 1 },
	{ "ns", "s", 1e-9 },
	{ "bytes", "B", 1 },
	{ "ratio", "%", 100 },
};

bool parse_plugin_state(const char *text, enum plugin_state *state)
{
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		if (!strcasecmp(text, states[i].name) || !strcasecmp(text, states[i].short_name)) {
			*state = (enum plugin_state)i;
			return true;
		}
	}
	return false;
}

void verdict_init(struct verdict *verdict)
{
	*verdict = (struct verdict){ .notes = cJSON_CreateArray() };
}

void verdict_add(struct verdict *verdict, enum plugin_state state, const char *format, ...)
{
	bool worse = states[state].severity > states[verdict->state].severity;
	va_list args;

	va_start(args, format);
	char *added = text_vformat(format, args);
	va_end(args);

	char *first = worse || !verdict->text ? added : verdict->text;
	char *second = first == added ? verdict->text : added;

	if (second)
		text_append(&first, "; %s", second);
	free(second);
	verdict->text = first;
	if (worse)
		verdict->state = state;
}

/* Performance data allows no exponent. */
static void append_number(char **text, double value)
{
	char *digits = xasprintf("%.9f", value);
	size_t length = strlen(digits);

	while (digits[length - 1] == '0')
		length--;
	text_append(text, "%.*s", (int)length - (digits[length - 1] == '.'), digits);
	free(digits);
}

static void append_threshold(char **text, const struct threshold *threshold, double factor)
{
	text_append(text, ";");
	if (!threshold || !threshold->given)
		return;
	const struct range *range = &threshold->range;

	text_append(text, "%s%s", range->alert_inside ? "@" : "", isinf(range->low) ? "~:" : "");
	if (!isinf(range->low) && (range->low > 0 || isinf(range->high))) {
		append_number(text, range->low * factor);
		text_append(text, ":");
	}
	if (!isinf(range->high))
		append_number(text, range->high * factor);
}

void verdict_measure(struct verdict *verdict, const char *name, double value, const char *unit,
		     const struct threshold *warn, const struct threshold *crit)
{
	const struct plugin_unit *shown = plugin_units;
	char **text = &verdict->performance;

	for (size_t i = 0; i < ARRAY_SIZE(plugin_units); i++)
		if (text_equal(unit, plugin_units[i].unit))
			shown = &plugin_units[i];
	text_append(text, " %s=", name);
	if (!isnan(value))
		append_number(text, value * shown->factor);
	text_append(text, "%s", isnan(value) ? "U" : shown->symbol);
	append_threshold(text, warn, shown->factor);
	append_threshold(text, crit, shown->factor);
	text_append(text, ";0%s", text_equal(unit, "ratio") ? ";100" : "");
}

/* A bar would start performance data. */
static void put_inert(const char *text)
{
	char *safe = text_safe(text);

	for (const char *at = safe; *at; at++) {
		if (*at == '|')
			fputs("\\x7c", stdout);
		else
			putchar(*at);
	}
	free(safe);
}

int verdict_finish(struct verdict *verdict)
{
	const cJSON *note;

	printf("IOLENS %s - ", states[verdict->state].name);
	put_inert(verdict->text);
	if (verdict->performance)
		printf(" |%s", verdict->performance);
	putchar('\n');
	cJSON_ArrayForEach (note, verdict->notes) {
		put_inert(note->valuestring);
		putchar('\n');
	}
	free(verdict->text);
	free(verdict->performance);
	cJSON_Delete(verdict->notes);
	return (int)verdict->state;
}

int plugin_report(const struct failure *failure)
{
	struct verdict verdict;

	verdict_init(&verdict);
	verdict_add(&verdict, PLUGIN_UNKNOWN, "%s", failure->message);
	return verdict_finish(&verdict);
}
