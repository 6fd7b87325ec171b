// SPDX-License-Identifier: MIT
#include "client/lib/heavy_text.h"

#include "client/lib/caveats.h"
#include "client/lib/format.h"
#include "client/lib/print.h"
#include "client/lib/text.h"
#include "proto/label.h"
#include "proto/memory.h"

#include <stdlib.h>
#include <string.h>

static bool is_kind(const cJSON *row, const char *kind)
{
	return text_equal(json_text(row, "kind"), kind);
}

static const char *mark(const cJSON *row, const char *field, const char *text)
{
	return cJSON_IsTrue(json_field(row, field)) ? text : "";
}

char *file_name(const cJSON *row)
{
	if (!json_text(row, "path"))
		return xstrdup(is_kind(row, "hidden") ? "(hidden)" : "(no file)");
	return xasprintf("%s%s%s", json_text(row, "path"), mark(row, "renamed", " (renamed)"),
			 mark(row, "deleted", " (deleted)"));
}

char *process_command(const cJSON *row)
{
	const char *command = json_text(row, "command"), *app = json_text(row, "app");

	if (is_kind(row, "other"))
		return xstrdup(LABEL_OTHER);
	/* On a terminal, the program's folder would take all the room. */
	if (command && *command == '/' && output_width())
		command = (const char *)memrchr(command, '/', strcspn(command, " ")) + 1;
	return xasprintf("%s%s%s",
			 command && *command ? command
			 : app               ? app
					     : "",
			 is_kind(row, "hidden") ? " (hidden)" : "",
			 mark(row, "exited", " (exited)"));
}

void caveats_of_error(cJSON *caveats, const cJSON *result)
{
	static const struct {
		const char *field, *unit, *what;
	} figures[] = {
		{ "time", "ns", "" },
		{ "calls", "count", " calls" },
		{ "read_bytes", "bytes", " read" },
		{ "write_bytes", "bytes", " written" },
	};
	char *text = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		double error = json_number(json_field(result, "max_error"), figures[i].field);

		if (error > 0)
			text_append(&text, "%s%s%s", text ? ", " : "",
				    format_value(error, figures[i].unit).text, figures[i].what);
	}
	if (text)
		caveat_add(caveats,
			   "only the heaviest were kept, so a row may be short by up to %s", text);
	free(text);
	if (json_number(json_field(result, "undecided"), "calls") > 0)
		caveat_add(caveats,
			   "%.0f more calls, of %s, may match: they were folded, or are shown to "
			   "root only",
			   json_number(json_field(result, "undecided"), "calls"),
			   format_value(json_number(json_field(result, "undecided"), "time"), "ns")
				   .text);
}
