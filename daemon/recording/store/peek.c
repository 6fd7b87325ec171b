// SPDX-License-Identifier: MIT
#include "daemon/recording/store/peek.h"

#include "daemon/recording/store/history.h"
#include "proto/label.h"

static struct peeked peek_at(const struct store *store, const struct series *series,
			     const uint8_t *bytes)
{
	struct series_key key = series_key_of(&store->series, series);
	struct sample sample = sample_read(bytes, key.metric->kind);

	return (struct peeked){ key, sample.sum, sample.count };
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

const char *peeked_label(const struct peeked *sample, const char *name)
{
	for (size_t i = 0; i < METRIC_OWN_LABELS; i++)
		if (same_text(sample->key.metric->labels[i].name, name))
			return sample->key.labels[i];
	return NULL;
}
