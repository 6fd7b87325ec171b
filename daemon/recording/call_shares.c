// SPDX-License-Identifier: MIT
#include "daemon/recording/call_shares.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/recording/fair_share.h"
#include "daemon/recording/store/hash.h"
#include "proto/label.h"
#include "proto/memory.h"

/* The present period gets up to this many times the share of an old one. */
#define MOST_FAVOUR 64

/* What the calls of one group have in common. */
enum trait {
	FILESYSTEM = 1,
	PERIOD = 2,
	ACTIVITY = 4,
	APP = 8,
	CGROUP = 16,
};

/* Twice, since among many thousands of names two would have the same 32 bits. */
static uint64_t text_hash(const char *text)
{
	size_t length = text ? strlen(text) : 0;

	return length ? (uint64_t)hash_bytes(1, text, length) << 32 |
				hash_bytes(~0ULL, text, length)
		      : 0;
}

static uint64_t period_of(const struct call_record *record)
{
	return record->end_ns / CALL_LOG_PERIOD_NS;
}

static uint64_t group_of(const struct call_record *record, unsigned int traits)
{
	const struct call_identity *call = &record->call;
	uint64_t group = hash_mix(UINT64_MAX, traits & FILESYSTEM ? call->fsid : 0);

	if (traits & PERIOD)
		group = hash_mix(group, period_of(record));
	if (traits & ACTIVITY)
		group = hash_mix(group, call->op << 24 | call->io << 16 | call->kind << 8 |
						record->waiting);
	if (traits & APP)
		group = hash_mix(group, text_hash(call->app));
	return traits & CGROUP ? hash_mix(group, text_hash(call->cgroup)) : group;
}

static void deal(struct claim *claims, size_t count, unsigned int traits)
{
	for (size_t i = 0; i < count; i++)
		claims[i].group = group_of(claims[i].item, traits);
	claims_deal(claims, count);
}

static void deal_among_apps(struct claim *claims, size_t count, unsigned int within)
{
	deal(claims, count, within | APP | CGROUP);
	deal(claims, count, within | APP);
	deal(claims, count, within);
}

static struct claim *claims_of(const struct call_record *const *calls, size_t count)
{
	struct claim *claims = xcalloc(count + 1, sizeof(*claims));

	for (size_t i = 0; i < count; i++)
		claims[i] = (struct claim){ .worth = calls[i]->duration_ns, .item = calls[i] };
	return claims;
}

/* Takes over the claims. */
static void order_by_filesystem(const struct call_record **calls, struct claim *claims,
				size_t count)
{
	deal(claims, count, FILESYSTEM);
	deal(claims, count, 0);
	for (size_t i = 0; i < count; i++)
		calls[i] = claims[i].item;
	free(claims);
}

void calls_share_present(const struct call_record **calls, size_t count)
{
	struct claim *claims = claims_of(calls, count);

	deal_among_apps(claims, count, FILESYSTEM | ACTIVITY);
	order_by_filesystem(calls, claims, count);
}

/* Moves each period's longest to the start, with their turns, and returns how many they are. */
static size_t set_longest_aside(struct claim *claims, size_t count)
{
	size_t longest = 0;

	deal(claims, count, FILESYSTEM | PERIOD);
	for (size_t i = 0; i < count; i++) {
		struct claim claim = claims[i];

		if (claim.turn < CALL_LOG_LONGEST) {
			claims[i] = claims[longest];
			claims[longest++] = claim;
		} else {
			claims[i].turn = 0;
		}
	}
	return longest;
}

void calls_share_past(const struct call_record **calls, size_t count)
{
	struct claim *claims = claims_of(calls, count);
	size_t longest = set_longest_aside(claims, count);
	uint64_t present = 0;

	deal_among_apps(claims + longest, count - longest, FILESYSTEM | PERIOD);
	for (size_t i = 0; i < count; i++)
		present = MAX(present, period_of(calls[i]));
	for (size_t i = 0; i < count; i++) {
		claims[i].turn += i < longest ? 0 : CALL_LOG_LONGEST;
		claims[i].turn *= MIN(1 + present - period_of(claims[i].item), MOST_FAVOUR);
	}
	order_by_filesystem(calls, claims, count);
}

static struct call_record *record_of(const struct claim *claim)
{
	return (struct call_record *)claim->item;
}

/*
 * A claim's worth is its place from the list's end. Those with nobody like them among the first
 * `most` are moved to the start, and their number is returned.
 */
static size_t fold_into_kept(struct claim *claims, size_t count, size_t most)
{
	struct call_record *stand_in = NULL;
	size_t unplaced = 0;

	deal(claims, count, FILESYSTEM | ACTIVITY | APP | CGROUP);
	for (size_t i = 0; i < count; i++) {
		bool stays = count - claims[i].worth < most;

		if (!claims[i].turn)
			stand_in = stays ? record_of(&claims[i]) : NULL;
		if (!stand_in)
			claims[unplaced++] = claims[i];
		else if (!stays)
			stand_in->left_out++;
	}
	return unplaced;
}

size_t calls_fold(struct call_record **calls, size_t count, size_t most)
{
	if (count <= most)
		return count;
	calls_share_present((const struct call_record **)calls, count);

	struct claim *claims = xcalloc(count, sizeof(*claims));
	size_t kept = most;

	for (size_t i = 0; i < count; i++)
		claims[i] = (struct claim){ .worth = count - i, .item = calls[i] };

	size_t unplaced = fold_into_kept(claims, count, most);

	deal(claims, unplaced, FILESYSTEM | ACTIVITY);
	for (size_t i = 0; i < unplaced; i++) {
		if (claims[i].turn) {
			calls[kept - 1]->left_out++;
			continue;
		}
		calls[kept] = record_of(&claims[i]);
		calls[kept]->call.cgroup = calls[kept]->call.app = LABEL_OTHER;
		kept++;
	}
	free(claims);
	return kept;
}
