// SPDX-License-Identifier: MIT
#include "client/cli/past_filesystems.h"

#include "client/lib/format.h"
#include "client/lib/print.h"
#include "client/lib/text.h"

#include <stdlib.h>

/* An automounter can mount one filesystem hundreds of times a day. */
#define MOST_NAMED 3

static bool any_is_unmounted(const cJSON *filesystems)
{
	const cJSON *filesystem;

	cJSON_ArrayForEach (filesystem, filesystems)
		if (json_field(filesystem, "unmounted_at"))
			return true;
	return false;
}

static void describe(char **text, const cJSON *filesystem)
{
	text_append(text, "%s%s (%s on %s, ", *text ? "; " : "", json_text(filesystem, "mount"),
		    json_text(filesystem, "fstype"), json_text(filesystem, "device"));
	if (json_field(filesystem, "unmounted_at"))
		text_append(text, "unmounted at %s)",
			    format_clock(json_number(filesystem, "unmounted_at")).text);
	else
		text_append(text, "mounted now)");
}

bool print_past_filesystems(const cJSON *result)
{
	const cJSON *filesystems = json_field(result, "filesystems"), *filesystem;
	int named = 0;
	char *text = NULL;

	if (!any_is_unmounted(filesystems))
		return false;
	cJSON_ArrayForEach (filesystem, filesystems)
		if (named++ < MOST_NAMED)
			describe(&text, filesystem);
	if (named > MOST_NAMED)
		text_append(&text, "; and %d more", named - MOST_NAMED);
	print_line(STYLE_DIM, "About %s.", text);
	free(text);
	return true;
}
