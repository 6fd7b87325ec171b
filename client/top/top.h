/* SPDX-License-Identifier: MIT */
/* What `iolens top` shows. keys.c changes it, a courier fills it in, and the screens draw it. */
#ifndef IOLENS_TOP_H
#define IOLENS_TOP_H

#include "client/top/question.h"

/* A row of a pane. What it does not own belongs to the answers. */
struct entry {
	char *key; /* the value of the pane's label; NULL for one that cannot be opened */
	char *name;
	char *owners;                 /* may be NULL */
	const char *remark;           /* such as "unmounted", or NULL */
	const char *op;               /* its worst, which p99 and the points are of; or NULL */
	double figures[COLUMN_COUNT]; /* NAN for no data */
	const cJSON *points;
	bool stuck, is_rest; /* of all that is not listed, and so last */
};

struct pane {
	struct entry *entries;
	size_t count;
	size_t cursor, first_shown;
	char *cursor_key; /* once moved, the cursor follows its entry as the order changes */
};

enum prompt {
	PROMPT_NONE,
	PROMPT_SEARCH,
	PROMPT_TIME,
};

struct top {
	const struct invocation *invocation; /* for its filters, and whether it is of a recording */
	struct question question;
	struct answers *figures, *findings; /* the latest, which may be to an earlier question */
	struct answers *shelved; /* the panes' last, to show at once on coming back; or NULL */

	struct pane panes[PANE_COUNT];
	enum pane_id focus;
	bool reversed, shows_help, quit;
	size_t scroll, help_scroll;
	enum prompt prompt;
	char time[LONGEST_TYPED];
	char *notice; /* shown until the next key, or NULL */
};

/* Makes each pane's entries from the figures: searched and sorted. */
void top_arrange(struct top *top);
void pane_clear(struct pane *pane);
/* The column that orders a pane, which may lack the one that was chosen. */
enum column_id pane_order(const struct top *top, enum pane_id id);
/* Takes a key from getch(). */
void top_press(struct top *top, int key);
/* Makes the question fit the screen's size, and the pane that has the cursor. */
void top_fit_question(struct top *top);

/* Each draws between the lines `first` and `last`, and says how many steps of time fit. */
void draw_panes(struct top *top, int first, int last);
int sparkline_width(void);
void draw_entry(struct top *top, int first, int last);
int heat_map_width(void);
void draw_findings(struct top *top, int first, int last);
/* What heads the panes. Returns the next free line. */
int draw_headlines(const struct top *top, int first, int most_lines);
/* Adds all that `why` says, as lines for paint_scrolled(). */
void add_findings(cJSON *lines, const struct top *top);
/* Whether the key `e` has anything to turn on. */
bool top_can_enable(const struct top *top);
void draw_screen(struct top *top);

#endif
