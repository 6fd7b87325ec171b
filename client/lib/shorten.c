// SPDX-License-Identifier: MIT
#include "client/lib/shorten.h"

#include "client/lib/text.h"
#include "proto/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MOST_PIECES 3
#define LEAST_BESIDE_A_MARK 8
#define GAP ".."

struct name {
	char **whole;
	char *shown;
	size_t differences[MOST_PIECES], count; /* where it parts from those that looked like it */
};

static int by_shown(const void *a, const void *b)
{
	return strcmp(((const struct name *)a)->shown, ((const struct name *)b)->shown);
}

/* Where they first differ; SIZE_MAX when they are all one name. */
static size_t first_difference(const struct name *names, size_t count)
{
	const char *first = *names->whole;
	size_t least = SIZE_MAX;

	for (size_t i = 1; i < count; i++) {
		const char *other = *names[i].whole;
		size_t at = 0;

		while (first[at] && first[at] == other[at])
			at++;
		if (first[at] != other[at] && at < least)
			least = at;
	}
	return least;
}

/* A piece begins a little before its difference: at its folder's name, if that is near. */
static size_t piece_start(const char *whole, size_t difference, size_t earliest, size_t room)
{
	size_t start = difference;

	while (start > earliest && difference - start < room / 2 && whole[start - 1] != '/')
		start--;
	while (start > earliest && (whole[start] & 0xc0) == 0x80)
		start--;
	return MAX(start, earliest);
}

/* "..pods/3f9a..claim-7.." */
static char *show_differences(const struct name *name, size_t width)
{
	const char *whole = *name->whole;
	size_t room = (width - (name->count + 1) * strlen(GAP)) / name->count, end = 0;
	char *shown = xstrdup("");

	for (size_t i = 0; i < name->count; i++) {
		size_t start = piece_start(whole, name->differences[i], end, room);
		size_t length = text_prefix_length(whole + start, room);

		text_append(&shown, "%s%.*s", start > end ? GAP : "", (int)length, whole + start);
		end = start + length;
	}
	text_append(&shown, "%s", whole[end] ? GAP : "");
	return shown;
}

static void show_also(struct name *name, size_t difference, size_t width, bool gives_up)
{
	size_t count = name->count + 1;

	free(name->shown);
	if (gives_up || count > MOST_PIECES || width < (count + 1) * strlen(GAP) + count ||
	    text_width(*name->whole) <= width) {
		name->shown = xstrdup(*name->whole);
		return;
	}
	name->differences[name->count++] = difference;
	name->shown = show_differences(name, width);
}

/* A path says most at its end, and a command line at its start. */
static char *fit(const char *name, size_t width)
{
	if (name[strcspn(name, " /")] != ' ' || text_width(name) <= width || width <= strlen(GAP))
		return text_fit(name, width);
	return xasprintf("%.*s" GAP, (int)text_prefix_length(name, width - strlen(GAP)), name);
}

/* A mark such as " (unmounted)" must not be all that is left of a name. */
static char *fit_with_mark(const char *whole, size_t width)
{
	const char *mark = text_ends_with(whole, ")") ? strrchr(whole, '(') : NULL;

	if (!mark || mark == whole || text_width(whole) <= width)
		return fit(whole, width);
	char *name = xasprintf("%.*s", (int)(mark - whole) - (mark[-1] == ' '), whole);
	bool has_room = text_width(mark) + 1 + LEAST_BESIDE_A_MARK <= width;
	/* Failing that, the mark's first letter. */
	char *brief =
		has_room ? xasprintf(" %s", mark)
			 : xasprintf(" (%.*s)", (int)text_prefix_length(mark + 1, 1), mark + 1);
	char *shown = fit(name, width - MIN(width, text_width(brief)));

	text_append(&shown, "%s", brief);
	free(brief);
	free(name);
	return shown;
}

/* Returns whether any looked alike. */
static bool tell_apart(struct name *names, size_t count, size_t width, bool gives_up)
{
	bool any = false;

	qsort(names, count, sizeof(*names), by_shown);
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count && !by_shown(&names[first], &names[end]);)
			end++;

		size_t difference = first_difference(names + first, end - first);

		for (size_t i = first; i < end && difference != SIZE_MAX; i++) {
			show_also(&names[i], difference, width, gives_up);
			any = true;
		}
	}
	return any;
}

void shorten_names(char **names, size_t count, size_t width)
{
	struct name *all = xcalloc(count + 1, sizeof(*all));

	for (size_t i = 0; i < count; i++)
		all[i] = (struct name){ &names[i], .shown = fit_with_mark(names[i], width) };
	for (int rounds = MOST_PIECES; rounds >= 0 && tell_apart(all, count, width, !rounds);
	     rounds--)
		continue;
	for (size_t i = 0; i < count; i++) {
		free(*all[i].whole);
		*all[i].whole = all[i].shown;
	}
	free(all);
}
