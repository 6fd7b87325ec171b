// SPDX-License-Identifier: MIT
#include "client/export/netdata_chart.h"

#include "client/lib/text.h"
#include "proto/memory.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Netdata reads lines of 1 KiB and ids of 200 bytes. */
#define LONGEST_TEXT 200
#define LONGEST_STEM 48
/* Samples are integers, so levels go in thousandths. */
#define LEVEL_SCALE 1000

struct field {
	char text[LONGEST_TEXT + 1];
};

/* The protocol has no escapes that work, and Netdata's own page takes some names for markup. */
static struct field field_without(const char *unsafe, const char *text)
{
	struct field safe = { "" };
	size_t used = 0;
	uint32_t character;

	while (*text && used + 4 <= LONGEST_TEXT) {
		size_t length = text_decode(text, &character);

		if (!length || character_is_active(character) || strchr(unsafe, *text)) {
			safe.text[used++] = '_';
		} else {
			memcpy(safe.text + used, text, length);
			used += length;
		}
		text += length ? length : 1;
	}
	return safe;
}

static struct field field(const char *text)
{
	return field_without("'\"\\<>&", text);
}

char *netdata_id(const char *text)
{
	char stem[LONGEST_STEM + 1] = "";
	uint32_t hash = 2166136261U; /* FNV-1a */
	size_t used = 0;

	for (const char *at = text; *at; at++) {
		bool plain = isascii(*at) && isalnum((unsigned char)*at);

		hash = (hash ^ (unsigned char)*at) * 16777619U;
		if (used < LONGEST_STEM && (plain || used))
			stem[used++] = plain ? *at : '_';
	}
	if (used && !strcmp(stem, text))
		return xstrdup(stem);
	return xasprintf("%s%s%08" PRIx32, stem, used ? "_" : "", hash);
}

void chart_init(struct chart *chart, const char *id, bool incremental)
{
	*chart = (struct chart){ .id = xstrdup(id), .incremental = incremental };
}

struct dimension *chart_find(struct chart *chart, const char *key)
{
	for (size_t i = 0; i < chart->dimension_count; i++)
		if (!strcmp(chart->dimensions[i].key, key))
			return &chart->dimensions[i];
	return NULL;
}

struct dimension *chart_dimension(struct chart *chart, const char *key, const char *name)
{
	struct dimension *dimension = chart_find(chart, key);

	if (dimension)
		return dimension;
	chart->dimensions =
		xreallocarray(chart->dimensions, chart->dimension_count + 1, sizeof(*dimension));
	dimension = &chart->dimensions[chart->dimension_count++];
	*dimension = (struct dimension){ .key = xstrdup(key), .name = xstrdup(name) };
	return dimension;
}

static void print_heading(const struct chart *chart, const char *options)
{
	printf("%s '%s' 'iolens.plugin' 'iolens'\n", chart->heading, options);
}

static void print_dimension(const struct chart *chart, const struct dimension *dimension,
			    const char *options)
{
	char *id = netdata_id(dimension->key);

	printf("DIMENSION '%s' '%s' %s 1 %" PRIu64 " '%s'\n", id, field(dimension->name).text,
	       chart->incremental ? "incremental" : "absolute",
	       chart->divisor * (chart->incremental ? 1 : LEVEL_SCALE), options);
	free(id);
}

/* Takes the text. Returns whether it differs from what was kept. */
static bool keep(char **kept, char *text)
{
	bool changed = !text_equal(*kept, text);

	free(*kept);
	*kept = text;
	return changed;
}

static void define(struct chart *chart, const struct chart_look *look)
{
	char *labels = xstrdup("");

	for (size_t i = 0; i < ARRAY_SIZE(look->labels); i++)
		if (look->labels[i][1] && *look->labels[i][1])
			text_append(&labels, "CLABEL '%s' '%s' 1\n", look->labels[i][0],
				    field(look->labels[i][1]).text);

	bool changed = keep(&chart->labels, labels);

	changed |= keep(&chart->heading,
			xasprintf("CHART 'iolens.%s' '' \"%s\" '%s' '%s' 'iolens.%s' %s %d %d",
				  chart->id, field_without("\"\\<>&", look->title).text,
				  look->units, field(look->family).text, look->context, look->style,
				  look->priority, look->interval));
	for (size_t i = 0; i < chart->dimension_count; i++)
		changed |= !chart->dimensions[i].declared;
	if (!changed)
		return;
	chart->divisor = look->divisor;
	print_heading(chart, "");
	if (*labels)
		printf("%sCLABEL_COMMIT\n", labels);
	for (size_t i = 0; i < chart->dimension_count; i++) {
		print_dimension(chart, &chart->dimensions[i], "");
		chart->dimensions[i].declared = true;
	}
}

static void print_value(const struct chart *chart, struct dimension *dimension)
{
	char *id = netdata_id(dimension->key);

	if (chart->incremental)
		printf("SET '%s' = %" PRIu64 "\n", id, dimension->primed ? dimension->total : 0);
	else
		printf("SET '%s' = %.0f\n", id, dimension->level * LEVEL_SCALE);
	dimension->primed = true;
	free(id);
}

void chart_send(struct chart *chart, const struct chart_look *look)
{
	if (!chart->dimension_count)
		return;
	define(chart, look);
	printf("BEGIN 'iolens.%s'\n", chart->id);
	for (size_t i = 0; i < chart->dimension_count; i++) {
		struct dimension *dimension = &chart->dimensions[i];

		if (dimension->measured)
			print_value(chart, dimension);
		dimension->idle_seconds =
			dimension->has_level ? 0
					     : dimension->idle_seconds + (unsigned)look->interval;
		dimension->level = 0;
		dimension->has_level = false;
	}
	puts("END");
}

static void dimension_clear(struct dimension *dimension)
{
	free(dimension->key);
	free(dimension->name);
}

void chart_retire_idle(struct chart *chart, unsigned seconds)
{
	size_t kept = 0;

	for (size_t i = 0; i < chart->dimension_count; i++) {
		struct dimension *dimension = &chart->dimensions[i];

		if (dimension->idle_seconds < seconds) {
			chart->dimensions[kept++] = *dimension;
			continue;
		}
		print_heading(chart, "");
		print_dimension(chart, dimension, "obsolete");
		dimension_clear(dimension);
	}
	chart->dimension_count = kept;
}

void chart_retire(struct chart *chart)
{
	if (chart->heading)
		print_heading(chart, "obsolete");
	for (size_t i = 0; i < chart->dimension_count; i++)
		dimension_clear(&chart->dimensions[i]);
	free(chart->dimensions);
	free(chart->heading);
	free(chart->labels);
	free(chart->id);
}
