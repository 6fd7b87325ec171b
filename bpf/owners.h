/* SPDX-License-Identifier: MIT */
/*
 * Whose I/O a bio is. Only its submission can tell: its request is issued by whoever unplugs the
 * queue, and completes in an interrupt. So a note is made then, and looked up at the completion.
 */
#ifndef IOLENS_BPF_OWNERS_H
#define IOLENS_BPF_OWNERS_H

#include "bpf/origins.h"

#define BIO_FLAG_CLONED (1 << 1)

#define NOTE_SET_BITS 11
#define NOTE_WAYS 4
#define NOTE_OLDEST 255

/* A tag is the note's key, its origin and these. */
enum {
	NOTE_FINISHED = 1 << 0, /* a bio has completed, so the note is the first to make room */
	NOTE_SPENT = 1 << 1,    /* and it was no clone, so only clones can still be under way */
	NOTE_ORIGIN_SHIFT = 2,
	NOTE_BEING_WRITTEN = 1 << 7, /* as the whole tag */
	NOTE_KEY_SHIFT = 8,
};

struct note {
	__u64 tag;
	struct who who;
};

struct note_set {
	struct note ways[NOTE_WAYS];
};

/* A cache: a note that is pushed out early leaves its bio's app unknown. */
static struct note_set owner_notes[1 << NOTE_SET_BITS] __attribute__((aligned(64)));
/* How many newcomers to its set in a row have found each note unfinished. */
static __u8 note_ages[1 << NOTE_SET_BITS][NOTE_WAYS];

/* The pieces of a split bio, and the clones that dm and md pass down, share its list of pages. */
static __always_inline __u64 note_key_of(struct bio *bio)
{
	return (address_of(bio->bi_io_vec) ?: address_of(bio)) << NOTE_KEY_SHIFT;
}

static __always_inline __u64 note_set_number(__u64 key)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - NOTE_SET_BITS);
}

static __always_inline struct note_set *note_set_of(__u64 key)
{
	return &owner_notes[note_set_number(key)];
}

static __always_inline bool tag_has_key(__u64 tag, __u64 key)
{
	return (tag ^ key) < 1 << NOTE_KEY_SHIFT;
}

static __always_inline struct note *note_find(struct note_set *set, __u64 key, __u64 *tag)
{
#pragma unroll
	for (int way = 0; way < NOTE_WAYS; way++) {
		*tag = READ_ONCE(set->ways[way].tag);
		if (tag_has_key(*tag, key))
			return &set->ways[way];
	}
	return NULL;
}

/*
 * An empty one, else a finished one, else the oldest. A bio that becomes no request, as on zram,
 * is never seen to finish, and only its age tells its note from those of bios under way.
 */
__noinline int note_way_to_reuse(__u64 key)
{
	struct note_set *set = note_set_of(key);
	__u8 *ages = note_ages[note_set_number(key)];
	__u32 chosen = 0, best = 0;

	for (int way = 0; way < NOTE_WAYS; way++) {
		__u64 tag = READ_ONCE(set->ways[way].tag);
		__u32 claim = NOTE_OLDEST + 1;

		if (!tag)
			return way;
		if (tag & NOTE_FINISHED)
			ages[way] = 0;
		else
			claim = ages[way] += ages[way] < NOTE_OLDEST;
		if (claim > best) {
			best = claim;
			chosen = way;
		}
	}
	ages[chosen % NOTE_WAYS] = 0;
	return chosen;
}

/* For a new bio at the address of one that was not seen to finish. */
__noinline int note_renew(__u64 key)
{
	for (int way = 0; way < NOTE_WAYS; way++)
		if (tag_has_key(READ_ONCE(note_set_of(key)->ways[way].tag), key))
			note_ages[note_set_number(key)][way] = 0;
	return 0;
}

static __always_inline void owner_note(struct bio *bio)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool by_kernel = task->flags & KERNEL_THREAD;
	__u64 key = note_key_of(bio), tag;
	struct note_set *set = note_set_of(key);
	struct note *note = note_find(set, key, &tag);
	struct owner owner;

	if (unlikely(!note)) {
		/* An empty write only asks for a flush, which has no owner. */
		if (!bio->bi_iter.bi_size && (bio->bi_opf & REQ_OP_MASK) == REQ_OP_WRITE)
			return;
		note = &set->ways[(__u32)note_way_to_reuse(key) % NOTE_WAYS];
		tag = READ_ONCE(note->tag);
		if (tag == NOTE_BEING_WRITTEN)
			return;
	} else if (unlikely(!(tag & NOTE_SPENT))) {
		/* A thread of dm or md passes on what somebody else submitted. */
		if (by_kernel && bio->bi_flags & BIO_FLAG_CLONED)
			return;
		note_renew(key);
	}
	owner_of_submission(&owner, bio, task, by_kernel);
	__u64 replaced = __sync_val_compare_and_swap(&note->tag, tag, NOTE_BEING_WRITTEN);

	barrier_var(replaced);
	if (replaced != tag)
		return;
	note->who = owner.who;
	STORE_RELEASE(note->tag, key | owner.origin << NOTE_ORIGIN_SHIFT);
}

/* At a bio's completion. A spent note is an earlier bio's: this one's hook did not run. */
static __always_inline bool owner_recall(struct owner *owner, __u64 key, __u32 bio_flags)
{
	__u64 spends = bio_flags & BIO_FLAG_CLONED ? 0 : NOTE_SPENT, tag;
	struct note *note = note_find(note_set_of(key), key, &tag);

	if (unlikely(!note || tag & spends))
		return false;
	owner->who = note->who;
	owner->origin = (__u8)tag >> NOTE_ORIGIN_SHIFT;
	/* This also shows that the note was not given to another while we read it. */
	return tag_has_key(
		__sync_val_compare_and_swap(&note->tag, tag, tag | NOTE_FINISHED | spends), key);
}

#endif
