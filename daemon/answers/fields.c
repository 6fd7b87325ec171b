// SPDX-License-Identifier: MIT
#include "daemon/answers/fields.h"

#include <stdio.h>

#include "daemon/answers/query/labels.h"

void json_put_moment(struct buffer *out, const char *name, uint64_t mono_ns, struct moment now)
{
	json_put_time(out, name, mono_ns ? unix_time_of(mono_ns, now) : 0);
}

void json_put_period(struct buffer *out, struct period period, struct moment now)
{
	json_put_time(out, "start", unix_time_of((uint64_t)period.start_ns, now));
	json_put_time(out, "end", unix_time_of((uint64_t)period.end_ns, now));
}

void json_put_fsid(struct buffer *out, uint32_t fsid)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", fsid);
	json_put_text(out, "fsid", text);
}

void json_put_filesystem(struct buffer *out, const struct recording *recording, uint32_t fsid)
{
	const struct series_key key = { .fsid = fsid };
	bool known = filesystem_by_fsid(&recording->filesystems, fsid);
	struct label_buffer buffer;

	for (enum label_id label = LABEL_MOUNT; label <= LABEL_FSID; label++)
		json_put_text(out, label_name(&fs_latency_metric, label),
			      known ? label_value_of(recording, &key, label, &buffer) : NULL);
}
