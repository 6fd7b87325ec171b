/* SPDX-License-Identifier: MIT */
/* Who may inspect a task: the task's side of the kernel's ptrace_may_access(), which guards /proc.
 */
#ifndef IOLENS_BPF_INSPECTION_H
#define IOLENS_BPF_INSPECTION_H

#include "bpf/layout.h"
#include "bpf/wait_types.h"

#define DUMPABLE_MASK 3
#define DUMPABLE_BY_OWNER 1

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct user_namespace___inspect {
	int level;
	kuid_t owner;
};

typedef struct {
	__u32 val;
} kgid_t;

typedef struct {
	__u64 val;
} kernel_cap_t;

struct cred___inspect {
	kuid_t uid, euid, suid;
	kgid_t gid, egid, sgid;
	kernel_cap_t cap_permitted;
	struct user_namespace___inspect *user_ns;
};

struct mm_struct___flags_word {
	unsigned long flags;
};

typedef struct {
	unsigned long __mm_flags[1];
} mm_flags_t;

struct mm_struct___flags_bitmap {
	mm_flags_t flags;
};

enum task_dumpable {
	TASK_DUMPABLE_OFF
};

struct task_exec_state {
	enum task_dumpable dumpable;
};

struct task_struct___inspect {
	struct mm_struct___flags_word *mm;
	struct task_exec_state *exec_state;
};

#pragma clang attribute pop

/* A pointer whose type the verifier knows is read directly, which costs no call. */
#define READ_FIELD(is_typed, pointer, field) ((is_typed) ? (pointer)->field : PROBE(pointer, field))

/* The flag has moved from a word of the mm to a bitmap there, and then to the exec state. */
static __always_inline bool is_dumpable(struct task_struct___inspect *task)
{
	if (bpf_core_field_exists(task->exec_state))
		return PROBE(task, exec_state, dumpable) == DUMPABLE_BY_OWNER;
	__u64 flags = (__u64)PROBE(task, mm);

	if (bpf_core_field_exists(struct mm_struct___flags_word, flags))
		flags += bpf_core_field_offset(struct mm_struct___flags_word, flags);
	else
		flags += bpf_core_field_offset(struct mm_struct___flags_bitmap, flags);
	return (word_at(flags) & DUMPABLE_MASK) == DUMPABLE_BY_OWNER;
}

/* The group that the task's own user needs in order to inspect it, or NO_INSPECTOR. */
static __always_inline __u32 read_inspector_gid(struct task_struct *task, bool is_typed)
{
	struct cred___inspect *cred = (void *)READ_FIELD(is_typed, task, real_cred);

	if (!cred)
		return NO_INSPECTOR;
	__u32 uid = READ_FIELD(is_typed, cred, uid.val), gid = READ_FIELD(is_typed, cred, gid.val);

	if (!uid || uid != READ_FIELD(is_typed, cred, euid.val) ||
	    uid != READ_FIELD(is_typed, cred, suid.val) ||
	    gid != READ_FIELD(is_typed, cred, egid.val) ||
	    gid != READ_FIELD(is_typed, cred, sgid.val) || !is_dumpable((void *)task))
		return NO_INSPECTOR;
	struct user_namespace___inspect *namespace = READ_FIELD(is_typed, cred, user_ns);
	int level = READ_FIELD(is_typed, namespace, level);

	/* Whoever made a namespace has every capability in it. */
	if (level)
		return level == 1 && READ_FIELD(is_typed, namespace, owner.val) == uid
			       ? gid
			       : NO_INSPECTOR;
	return word_at((__u64)cred + bpf_core_field_offset(cred->cap_permitted)) ? NO_INSPECTOR
										 : gid;
}

/* A function of its own, so that the verifier checks it once. */
__noinline __u32 inspector_gid(__u64 task)
{
	return read_inspector_gid((void *)task, false);
}

#endif
