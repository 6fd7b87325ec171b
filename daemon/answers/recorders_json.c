// SPDX-License-Identifier: MIT
#include "daemon/answers/recorders_json.h"

void json_put_recorders(struct buffer *out, const struct recorders *recorders, struct moment now)
{
	json_open_list(out, "recorders");
	for (size_t i = 0; i < recorders->count; i++) {
		const struct recorder_state *state = &recorders->all[i];

		json_open_object(out, NULL);
		json_put_text(out, "folder", state->folder);
		json_put_u64(out, "uid", state->uid);
		json_put_u64(out, "bytes", state->bytes);
		json_put_text(out, "problem", *state->problem ? state->problem : NULL);
		json_put_moment(out, "heard", state->heard_ns, now);
		json_close_object(out);
	}
	json_close_list(out);
}
