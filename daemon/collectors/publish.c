// SPDX-License-Identifier: MIT
#include "daemon/collectors/publish.h"

static struct coverage all_is_measured(const struct metric *metric, struct coverage_subject subject)
{
	return (struct coverage){ .level = MEASURED };
}

static coverage_source *source_of(const struct collector *collector)
{
	return collector->coverage ? collector->coverage : all_is_measured;
}

void publish_host(struct recording *recording, enum collector_id id,
		  const struct collector *collector, uint64_t from_ns)
{
	recording->status.collectors[id].hooks = collector->method();
	coverage_publish(recording, id, (struct coverage_subject){ 0 }, source_of(collector),
			 from_ns);
	BUFFER_FOR_EACH (const struct known_disk, known, &recording->disks.known)
		if (!known->gone_ns)
			coverage_publish(recording, id, (struct coverage_subject){ .disk = known },
					 source_of(collector),
					 coverage_is_published(&known->coverage, id)
						 ? from_ns
						 : known->seen_ns);
}

/* A new filesystem has been covered like this since before the daemon heard of it. */
static uint64_t first_ns(const struct collector *collector, const struct filesystem *fs)
{
	uint64_t since_ns = collector->seen_since ? collector->seen_since(fs) : 0;

	return since_ns ? since_ns : fs->seen_ns;
}

void publish_all(struct recording *recording, enum collector_id id,
		 const struct collector *collector, uint64_t from_ns)
{
	publish_host(recording, id, collector, from_ns);
	FOR_EACH_FILESYSTEM (fs, &recording->filesystems) {
		bool is_new = !coverage_is_published(&fs->coverage, id);

		if (is_new || !fs->unmounted_ns)
			coverage_publish(recording, id, (struct coverage_subject){ .fs = fs },
					 source_of(collector),
					 is_new ? first_ns(collector, fs) : from_ns);
	}
	if (collector->describe)
		collector->describe(recording);
}
