// SPDX-License-Identifier: MIT
#include "daemon/recording/store/peek.h"

#include "daemon/recording/store/history.h"
#include "proto/label.h"

static struct peeked peek_at(const struct store *store, const struct series *series,
			     const uint8_t *bytes)
{
	struct series_key key = series_key_of(&store->series, series);
	struct sample sample = sample_read(bytes, key.metric->kind);

	return (struct peeked){ key, sample.sum, sample.count,
				sample.buckets ? packed_ceiling(sample.buckets) : 0,
				series->node.hash };
}

void peek_open_tick(const struct store *store, const struct metric *metric, peek_visitor *visit,
		    void *context)
{
	uint32_t index = series_metric_index(&store->series, metric);

	BUFFER_FOR_EACH (const struct open_entry, entry, &store->open_entries) {
		if (entry->series->is.metric != index)
			continue;
		struct peeked sample = peek_at(store, entry->series,
					       (uint8_t *)store->open_samples.data + entry->offset);

		visit(&sample, context);
	}
}

void peek_last_tick(const struct store *store, const struct metric *metric, peek_visitor *visit,
		    void *context)
{
	const struct level *ticks = &store->levels[0];
	uint32_t index = series_metric_index(&store->series, metric);

	if (!ticks->count || index == UINT32_MAX)
		return;

	struct segment_pair pair = level_step(ticks, ticks->count - 1)->segments;
	struct segment_reader reader = segment_read_metric(pair, pair.totals, index);

	for (struct entry entry; segment_next(&reader, &entry);) {
		struct peeked sample =
			peek_at(store, series_by_id(&store->series, entry.series_id), entry.sample);

		visit(&sample, context);
	}
}

const char *peeked_label(const struct peeked *sample, const char *name)
{
	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		if (same_text(sample->key.metric->labels[i].name, name))
			return sample->key.labels[i];
	return NULL;
}
