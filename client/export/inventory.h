/* SPDX-License-Identifier: MIT */
/* What an exporter starts from: the daemon's status, its catalogue, and what is mounted. */
#ifndef IOLENS_INVENTORY_H
#define IOLENS_INVENTORY_H

#include "client/lib/index.h"
#include "client/lib/connection.h"

#include <stdbool.h>

struct inventory {
	const cJSON *status;
	const cJSON *metrics, *filesystems, *disks; /* arrays */
	struct index mounted;                       /* fsid -> filesystem */
	struct index present_disks;                 /* name -> disk */
	struct request requests[3];
};

/* Release with inventory_clear(), after a failure too. */
int inventory_load(struct inventory *inventory, struct connection *connection,
		   struct failure *failure);
void inventory_clear(struct inventory *inventory);
/*
 * As connection_batch(), and fails if the daemon is no longer the one that gave the inventory,
 * since each run numbers the filesystems anew.
 */
int inventory_ask(const struct inventory *inventory, struct connection *connection,
		  struct request *requests, size_t count, struct failure *failure);
/* False when the labels name a filesystem or a disk that is gone. */
bool inventory_holds(const struct inventory *inventory, const cJSON *labels);

/* Of an entry of the catalogue. */
bool metric_is(const cJSON *metric, const char *kind);
bool metric_has_label(const cJSON *metric, const char *label);
/* The label whose values are different quantities, each with its own unit; else NULL. */
const char *metric_quantity_label(const cJSON *metric);
/* The catalogue's entry for one value of a label, or NULL. */
const cJSON *metric_label_value(const cJSON *metric, const char *label, const char *value);
/* The unit of one such value, else the metric's. */
const char *metric_value_unit(const cJSON *metric, const cJSON *value);

bool label_is_filesystem(const char *label);
bool field_is_true(const cJSON *object, const char *name);
/* A whole number, exactly; 0 for null. */
uint64_t exact_integer(const cJSON *number);
/* How many of a histogram row's values are at most this edge. */
uint64_t count_up_to(const cJSON *row, uint64_t edge);

#endif
