/* SPDX-License-Identifier: MIT */
/* What `iolens top` shows. keys.c changes it, fetch.c fills it in, and the screens draw it. */
#ifndef IOLENS_TOP_H
#define IOLENS_TOP_H

#include "client/lib/command.h"

enum pane_id {
	PANE_FILESYSTEMS,
	PANE_DISKS,
	PANE_APPS,
	PANE_COUNT,
};

enum column_id {
	COLUMN_NAME,
	COLUMN_RATE,
	COLUMN_BYTES,
	COLUMN_P50,
	COLUMN_P99,
	COLUMN_MAX,
	COLUMN_COUNT,
};

struct pane_kind {
	const char *heading, *label, *latency_metric, *bytes_metric;
};

extern const struct pane_kind pane_kinds[PANE_COUNT];
extern const char *const column_names[COLUMN_COUNT];

/* A filesystem, a disk or an app. Its texts and points belong to the answers. */
struct entry {
	const char *key; /* the value of the pane's label */
	const char *name;
	const char *remark;           /* such as "unmounted", or NULL */
	double figures[COLUMN_COUNT]; /* NAN for no data */
	const cJSON *points;
	bool stuck;
};

struct pane {
	struct request *latency, *bytes;
	struct entry *entries;
	size_t count;
	size_t cursor, first_shown;
	char *cursor_key; /* once moved, the cursor follows its entry as the order changes */
};

/* The entry that Enter opened. */
struct detail {
	enum pane_id pane;
	char *name;
	const char *label;
	char *pattern;
	struct request *latency, *why, *slow;
	size_t scroll;
};

#define MOST_REQUESTS 12
#define LONGEST_SEARCH 128

struct top {
	struct invocation *invocation;
	double window;  /* seconds */
	double end;     /* Unix time, or 0 to follow the present */
	const char *op; /* NULL for all */
	enum column_id sort;
	bool reversed;
	char search[LONGEST_SEARCH];
	bool typing, shows_help, quit;
	enum pane_id focus;
	struct detail detail; /* open while it has a name */

	struct request requests[MOST_REQUESTS];
	size_t request_count;
	struct request *status, *mounts, *stuck;
	char *instance;
	struct pane panes[PANE_COUNT];
};

/* Asks the daemon for what the screen shows, in about this many steps of time. */
void top_fetch(struct top *top, int steps);
/* Makes each pane's entries from the answers: searched and sorted. */
void top_arrange(struct top *top);
void top_close_detail(struct top *top);
void top_clear(struct top *top);

/* Takes a key from getch(). Returns whether the answers at hand no longer fit. */
bool top_press(struct top *top, int key);

/* Each draws between the lines `first` and `last`, and says how many steps of time fit. */
void draw_panes(struct top *top, int first, int last);
int sparkline_width(void);
void draw_detail(struct top *top, int first, int last);
int heat_map_width(void);
void draw_screen(struct top *top);

#endif
