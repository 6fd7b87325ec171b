/* SPDX-License-Identifier: MIT */
/* One Netdata chart, and the plugin protocol that defines and feeds it on standard output. */
#ifndef IOLENS_NETDATA_CHART_H
#define IOLENS_NETDATA_CHART_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dimension {
	char *key;
	char *name;
	uint64_t total; /* of an incremental chart, since the dimension was made */
	double level;   /* of any other chart, for this sample alone */
	bool has_level;
	bool measured; /* without it, the next sample leaves a gap */
	bool declared;
	bool primed; /* Netdata has had the zero that it counts from */
	unsigned idle_seconds;
};

/* Text may hold anything. */
struct chart_look {
	const char *title, *units, *family, *context, *style;
	int priority;
	int interval;
	uint64_t divisor;
	const char *labels[6][2]; /* names and values; a NULL value is skipped */
};

struct chart {
	char *id;
	bool incremental;
	char *heading; /* the CHART line as last sent, up to its options */
	char *labels;
	uint64_t divisor;
	struct dimension *dimensions;
	size_t dimension_count;
};

/* Letters, digits and underscores, different for different texts. Release with free(). */
char *netdata_id(const char *text);

void chart_init(struct chart *chart, const char *id, bool incremental);
/* NULL when there is none. A pointer lasts until a dimension is added or retired. */
struct dimension *chart_find(struct chart *chart, const char *key);
/* Finds it, or adds it. */
struct dimension *chart_dimension(struct chart *chart, const char *key, const char *name);
/* Sends whatever is new in the definition, then a sample, and forgets the levels. */
void chart_send(struct chart *chart, const struct chart_look *look);
/* Retires the dimensions that have had no level for this long. */
void chart_retire_idle(struct chart *chart, unsigned seconds);
/* Tells Netdata that the chart is obsolete, and releases what it holds. */
void chart_retire(struct chart *chart);

#endif
