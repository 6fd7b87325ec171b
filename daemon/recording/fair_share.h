/* SPDX-License-Identifier: MIT */
/*
 * Who gets the places in a list that is too short for all. Claims are dealt like cards, one from
 * each group in turn. Dealing by fine groups and then by coarser ones gives an order in which any
 * first part is fair at every level, so that no crowd pushes out a group with few claims.
 */
#ifndef IOLENS_FAIR_SHARE_H
#define IOLENS_FAIR_SHARE_H

#include <stddef.h>
#include <stdint.h>

struct claim {
	uint64_t group;
	uint64_t turn;  /* the lowest comes first */
	uint64_t worth; /* decides between equal turns: the highest comes first */
	const void *item;
};

/* Sorts them by group and turn. Each turn becomes the claim's place in its group, from 0. */
void claims_deal(struct claim *claims, size_t count);

#endif
