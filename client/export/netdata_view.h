/* SPDX-License-Identifier: MIT */
/* One way of charting one metric: the query to make, and the charts that its answers feed. */
#ifndef IOLENS_NETDATA_VIEW_H
#define IOLENS_NETDATA_VIEW_H

#include "client/export/inventory.h"

enum view_scope {
	VIEW_EACH,   /* charts for each filesystem or disk; the host's, if the metric has neither */
	VIEW_HOST,   /* every filesystem together */
	VIEW_BY_APP, /* the host, with a dimension for each app */
	VIEW_SCOPE_COUNT,
};

/* What there can be charts of now. Names outlast a restart of the daemon, as an fsid does not. */
struct subjects {
	struct index by_name; /* -> a filesystem or a disk of the inventory */
	struct index name_of_fsid;
	struct index name_of_disk;
	cJSON *names; /* owns them */
};

/* Release with subjects_clear(), before the inventory. */
void subjects_list(struct subjects *subjects, const struct inventory *inventory);
void subjects_clear(struct subjects *subjects);

struct view;

bool view_applies(const cJSON *metric, enum view_scope scope);
struct view *view_new(const cJSON *metric, enum view_scope scope, int priority, int interval);
/* Retires its charts. */
void view_free(struct view *view);

/* The params of the query for everything since the last answer. */
cJSON *view_params(const struct view *view);
void view_update(struct view *view, const struct subjects *subjects, const cJSON *answer);
/* The next answer starts afresh: what happened meanwhile must not land in one sample. */
void view_forget_cursor(struct view *view);

#endif
