/* SPDX-License-Identifier: MIT */
/* A chained hash table whose nodes are the first member of the caller's own structures. */
#ifndef IOLENS_HASH_H
#define IOLENS_HASH_H

#include <stddef.h>
#include <stdint.h>

struct hash_node {
	struct hash_node *next;
	uint32_t hash;
};

/* Starts zeroed. */
struct hash_table {
	struct hash_node **slots;
	uint32_t size, count;
};

uint32_t hash_bytes(uint64_t seed, const void *bytes, size_t length);
/* The node's hash must be set. */
void hash_insert(struct hash_table *table, struct hash_node *node);
void hash_remove(struct hash_table *table, struct hash_node *node);
/* Leaves the nodes alone. */
void hash_release(struct hash_table *table);

static inline uint64_t hash_mix(uint64_t state, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(state ^ word) * 0x9e3779b97f4a7c15ULL;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline struct hash_node *hash_chain(const struct hash_table *table, uint32_t hash)
{
	return table->size ? table->slots[hash & (table->size - 1)] : NULL;
}

#endif
