// SPDX-License-Identifier: MIT
#include "daemon/recording/store/hash.h"

#include <stdlib.h>
#include <string.h>

#include "proto/memory.h"

#define SMALLEST_TABLE 64

uint32_t hash_bytes(uint64_t seed, const void *bytes, size_t length)
{
	const unsigned char *next = bytes;
	uint64_t state = hash_mix(seed, length);
	uint64_t word;

	for (; length >= sizeof(word); length -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		state = hash_mix(state, word);
	}
	for (word = 0; length; length--)
		word = word << 8 | *next++;
	return (uint32_t)hash_mix(hash_mix(state, word), seed);
}

static void link_node(struct hash_table *table, struct hash_node *node)
{
	struct hash_node **slot = &table->slots[node->hash & (table->size - 1)];

	node->next = *slot;
	*slot = node;
}

static void resize(struct hash_table *table, uint32_t size)
{
	struct hash_table old = *table;

	table->slots = xcalloc(size, sizeof(struct hash_node *));
	table->size = size;
	for (uint32_t i = 0; i < old.size; i++)
		for (struct hash_node *node = old.slots[i], *next; node; node = next) {
			next = node->next;
			link_node(table, node);
		}
	free(old.slots);
}

void hash_insert(struct hash_table *table, struct hash_node *node)
{
	if (table->count++ == table->size)
		resize(table, table->size ? 2 * table->size : SMALLEST_TABLE);
	link_node(table, node);
}

void hash_remove(struct hash_table *table, struct hash_node *node)
{
	struct hash_node **link = &table->slots[node->hash & (table->size - 1)];

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	if (--table->count < table->size / 4 && table->size > SMALLEST_TABLE)
		resize(table, table->size / 2);
}

void hash_release(struct hash_table *table)
{
	free(table->slots);
	*table = (struct hash_table){ 0 };
}
