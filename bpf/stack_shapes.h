/* SPDX-License-Identifier: MIT */
/*
 * Spares most sleeps the unwinder, which on x86 takes ten thousand instructions. A stack's shape is
 * where its return addresses lie, counted from the switch hook's own frame. A frame's size follows
 * from the address that returns into it, so a stack with the same addresses in the same places is
 * the same chain of calls, and has the same signs.
 *
 * The unwinder does not say where it found an address, and unused words hold old copies. So every
 * copy is marked at first, and those that change while the chain does not are dropped.
 */
#ifndef IOLENS_BPF_STACK_SHAPES_H
#define IOLENS_BPF_STACK_SHAPES_H

#include "bpf/sleeper.h"

#ifdef __TARGET_ARCH_x86
#define UNWINDING_IS_DEAR true
#else
#define UNWINDING_IS_DEAR false
#endif

#define SHAPE_MARKS 32
#define SHAPE_WAYS 4
#define SHAPE_SET_BITS 3
/* Marking costs as much as unwinding, and a stack that is not seen again never pays that back. */
#define MISSES_PER_MARKING 4

struct stack_mark {
	__u32 address; /* its low half: all of the kernel's code shares the other */
	__u16 word, frame;
};

struct stack_shape {
	__u64 chain; /* a hash of the return addresses */
	__u64 entry_return;
	__u32 key; /* 0: unused */
	__u32 signs;
	__u32 needed_frames; /* a bit for each one that has a sign, and for the last */
	__u16 mark_count, word_count;
	struct stack_mark marks[SHAPE_MARKS];
};

struct shape_set {
	struct stack_shape ways[SHAPE_WAYS];
	__u32 misses;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1 << SHAPE_SET_BITS);
	__type(key, __u32);
	__type(value, struct shape_set);
} stack_shapes SEC(".maps");

static __always_inline bool read_words(struct sleeper *sleeper, __u64 count)
{
	__u64 bytes = count * 8;

	barrier_var(bytes);
	return bytes <= STACK_WORDS * 8 &&
	       !bpf_probe_read_kernel(sleeper->words, bytes, (void *)sleeper->stack_low);
}

static __always_inline __u32 words_in_use(const struct sleeper *sleeper)
{
	return (sleeper->stack_high - sleeper->stack_low) / 8;
}

static __always_inline bool mark_holds(const struct sleeper *sleeper, struct stack_mark mark)
{
	__u64 word = mark.word;

	barrier_var(word);
	return word < STACK_WORDS && (__u32)sleeper->words[word] == mark.address;
}

__noinline int shape_fits(struct stack_shape *shape, struct sleeper *sleeper)
{
	if (!shape || !sleeper)
		return false;
#pragma nounroll
	for (int i = 0; i < SHAPE_MARKS && i < shape->mark_count; i++)
		if (!mark_holds(sleeper, shape->marks[i]))
			return false;
	return true;
}

/* Returns whether the stack is a known one, whose signs the sleeper then has. */
__noinline int shape_recall(struct shape_set *set, struct sleeper *sleeper, __u32 key)
{
	__u32 words_read = 0;

	if (!set || !sleeper)
		return false;
	for (int way = 0; way < SHAPE_WAYS; way++) {
		struct stack_shape *shape = &set->ways[way];

		if (shape->key != key || shape->word_count > words_in_use(sleeper))
			continue;
		if (shape->word_count > words_read) {
			words_read = shape->word_count;
			if (!read_words(sleeper, words_read))
				return false;
		}
		if (shape_fits(shape, sleeper)) {
			sleeper->signs = shape->signs;
			sleeper->entry_return = shape->entry_return;
			return true;
		}
	}
	return false;
}

/* Returns the bit of the frame whose mark it has kept, or 0. */
__noinline __u32 shape_keep(struct stack_shape *shape, __u32 address, __u32 word, __u32 frame)
{
	if (!shape)
		return 0;
	__u64 count = shape->mark_count++;

	barrier_var(count);
	shape->marks[count % SHAPE_MARKS] = (struct stack_mark){ address, word, frame };
	shape->word_count = word + 1;
	return 1U << frame % ALL_FRAMES;
}

/* Returns the bits of the frames that this word may be the return address of. */
__noinline __u32 shape_mark_word(struct stack_shape *shape, struct sleeper *sleeper, __u64 word)
{
	barrier_var(word);
	if (!shape || !sleeper || word >= STACK_WORDS || word >= words_in_use(sleeper) ||
	    (__u32)(sleeper->words[word] >> 32) != ~0U)
		return 0;
#pragma nounroll
	for (int frame = 0; frame < ALL_FRAMES && shape->needed_frames >> frame; frame++)
		if (sleeper->frames[frame] == sleeper->words[word])
			return shape_keep(shape, sleeper->words[word], word, frame);
	return 0;
}

__noinline __u32 shape_keep_if_it_holds(struct stack_shape *shape, struct sleeper *sleeper,
					__u64 index)
{
	barrier_var(index);
	if (!shape || !sleeper)
		return 0;
	struct stack_mark mark = shape->marks[index % SHAPE_MARKS];

	if (mark.word >= words_in_use(sleeper) || !mark_holds(sleeper, mark))
		return 0;
	return shape_keep(shape, mark.address, mark.word, mark.frame);
}

/* With `anew` it marks every copy, and otherwise drops the marks that no longer hold. */
__noinline int shape_mark(struct stack_shape *shape, struct sleeper *sleeper, __u32 anew)
{
	__u32 marked = 0;

	if (!shape || !sleeper)
		return 0;
	__u32 old_count = shape->mark_count;

	shape->mark_count = 0;
	if (anew) {
#pragma nounroll
		for (__u64 word = 0; word < STACK_WORDS; word++)
			marked |= shape_mark_word(shape, sleeper, word);
	} else {
#pragma nounroll
		for (__u64 index = 0; index < SHAPE_MARKS && index < old_count; index++)
			marked |= shape_keep_if_it_holds(shape, sleeper, index);
	}
	if (shape->mark_count > SHAPE_MARKS || shape->needed_frames & ~marked)
		shape->key = 0;
	return 0;
}

/* For a stack that was unwound. Above the system call's entry lies a gap of random size. */
__noinline int shape_learn(struct shape_set *set, struct sleeper *sleeper, __u32 key)
{
	if (!set || !sleeper || !sleeper->frame_count || words_in_use(sleeper) > STACK_WORDS)
		return 0;
	for (int way = 0; way < SHAPE_WAYS; way++) {
		struct stack_shape *shape = &set->ways[way];

		if (shape->key == key && shape->chain == sleeper->chain)
			return read_words(sleeper, words_in_use(sleeper)) &&
			       shape_mark(shape, sleeper, false);
	}
	if (++set->misses % MISSES_PER_MARKING || !read_words(sleeper, words_in_use(sleeper)))
		return 0;
	__u64 way = set->misses / MISSES_PER_MARKING;

	barrier_var(way);
	struct stack_shape *shape = &set->ways[way % SHAPE_WAYS];

	shape->key = key;
	shape->chain = sleeper->chain;
	shape->signs = sleeper->signs;
	shape->entry_return = sleeper->entry_return;
	shape->needed_frames =
		sleeper->signed_frames | 1U << (sleeper->frame_count - 1) % ALL_FRAMES;
	return shape_mark(shape, sleeper, true);
}

/* Gathers the signs in the innermost frames of the task that is leaving this CPU. */
static __always_inline void sleeper_read_own_stack(struct sleeper *sleeper, __u64 *args,
						   __u32 frames)
{
	struct task_struct *task = (struct task_struct *)args[1];
	struct pt_regs *regs = user_registers(task);
	/* Stacks that cannot be the same need not be compared. */
	__u32 key = (SYSCALL_NUMBER(regs) << 8 | shared.sleep_ranges_in_use) << 8 | frames |
		    sleeper->in_iowait;
	struct shape_set *set = array_at(&stack_shapes, key * 0x9e3779b1 >> (32 - SHAPE_SET_BITS));

	sleeper->stack_low = address_of(args);
	sleeper->stack_high = address_of(regs);
	if (UNWINDING_IS_DEAR && shape_recall(set, sleeper, key)) {
		sleeper_take_lock(sleeper, task->pid);
		return;
	}
	sleeper_read_stack(sleeper, bpf_get_stack(args, sleeper->frames, frames * 8, 0), task->pid);
	if (UNWINDING_IS_DEAR)
		shape_learn(set, sleeper, key);
}

#endif
