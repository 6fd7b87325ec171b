/* SPDX-License-Identifier: MIT */
/* The findings that are open, and those that have just ended. The watcher writes it. */
#ifndef IOLENS_FINDING_BOARD_H
#define IOLENS_FINDING_BOARD_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#define BOARD_MOST_FINDINGS 64

/* The texts of `why` are redacted, since every client is given the same ones. */
struct followed_finding {
	cJSON *latest; /* as `why` last gave it with this cause */
	char *summary; /* and its sentence */
	char *id;
	char *op; /* NULL for none. It stays while it is among the operations of `latest` */
	uint64_t since_ns, until_ns; /* until: when it was last seen to go on */
	uint64_t ended_ns;           /* when it was declared over; 0 while it is open */
	bool ended_unmeasured;       /* it could no longer be told whether it went on */
	unsigned int changes;        /* of its cause */

	uint64_t quiet_ns; /* it ends when it has not been seen for this long */
	bool missed;       /* by the last look */
	char *rival;       /* another cause that every look since rival_ns has given, or NULL */
	uint64_t rival_ns;
	uint32_t collectors; /* those that were on while it was seen */
	unsigned int references;
};

/* Starts zeroed. */
struct finding_board {
	struct followed_finding *all[BOARD_MOST_FINDINGS]; /* the oldest first */
	size_t count;
	uint64_t news;      /* grows when one opens, changes or ends */
	uint64_t looked_ns; /* when `why` was last asked; 0: never */
};

/* A new one, which the board holds. NULL when it is full of open ones. */
struct followed_finding *board_add(struct finding_board *board);
/* Lets go of those that ended before then. */
void board_forget(struct finding_board *board, uint64_t before_ns);
size_t board_open_count(const struct finding_board *board);
void board_clear(struct finding_board *board);

/* A subscriber that has fallen behind keeps those whose end it has still to be told. */
struct followed_finding *followed_hold(struct followed_finding *finding);
void followed_drop(struct followed_finding *finding);

#endif
