/* SPDX-License-Identifier: MIT */
/* Where each architecture keeps the arguments of system calls and of functions. */
#ifndef IOLENS_BPF_REGISTERS_H
#define IOLENS_BPF_REGISTERS_H

#include "bpf/kernel.h"

/*
 * The verifier allows loads from a context only at fixed offsets, so clang must not merge two of
 * them into one load from a computed address.
 */
#define REGISTER(regs, name)                                                                       \
	({                                                                                         \
		__u64 value_ = (regs)->name;                                                       \
		barrier_var(value_);                                                               \
		value_;                                                                            \
	})

#ifdef __TARGET_ARCH_x86

#define TS_COMPAT 0x2

#define SYSCALL_NUMBER(regs) ((__u32)(regs)->orig_ax)
#define IN_32BIT_CALL(task) ((task)->thread_info.status & TS_COMPAT)
#define SYSCALL_ARG(regs, is_32bit, name32, name64)                                                \
	((is_32bit) ? (__u32)REGISTER(regs, name32) : REGISTER(regs, name64))
#define SYSCALL_ARG0(regs, is_32bit) SYSCALL_ARG(regs, is_32bit, bx, di)
#define SYSCALL_ARG1(regs, is_32bit) SYSCALL_ARG(regs, is_32bit, cx, si)
#define SYSCALL_ARG2(regs, is_32bit) SYSCALL_ARG(regs, is_32bit, dx, dx)
#define SYSCALL_ARG3(regs, is_32bit) SYSCALL_ARG(regs, is_32bit, si, r10)
#define SYSCALL_ARG5(regs, is_32bit) SYSCALL_ARG(regs, is_32bit, bp, r9)

/*
 * A switch sets TIF_NEED_FPU_LOAD, and only the return to user space clears it. It is bit 14, and
 * bit 19 since the generic flags took the low half; neither layout uses the other bit.
 */
#define STAYED_IN_KERNEL(task, slept_long) ((task)->thread_info.flags & (1UL << 14 | 1UL << 19))

#define FUNCTION_ARG0(regs) REGISTER(regs, di)
#define FUNCTION_ARG1(regs) REGISTER(regs, si)
#define FUNCTION_ARG2(regs) REGISTER(regs, dx)
#define FUNCTION_RESULT(regs) REGISTER(regs, ax)
#define FUNCTION_ADDRESS(regs) REGISTER(regs, ip)

#else

#define TIF_32BIT 22

#define SYSCALL_NUMBER(regs) ((__u32)(regs)->syscallno)
#define IN_32BIT_CALL(task) ((task)->thread_info.flags & (1UL << TIF_32BIT))
#define SYSCALL_ARG0(r, is_32bit) REGISTER(r, orig_x0)
#define SYSCALL_ARG1(r, is_32bit) REGISTER(r, regs[1])
#define SYSCALL_ARG2(r, is_32bit) REGISTER(r, regs[2])
#define SYSCALL_ARG3(r, is_32bit) REGISTER(r, regs[3])
#define SYSCALL_ARG5(r, is_32bit) REGISTER(r, regs[5])

/* No flag tells here, so the same call straight after a long sleep is taken for a retry. */
#define STAYED_IN_KERNEL(task, slept_long) (slept_long)

#define FUNCTION_ARG0(r) REGISTER(r, regs[0])
#define FUNCTION_ARG1(r) REGISTER(r, regs[1])
#define FUNCTION_ARG2(r) REGISTER(r, regs[2])
#define FUNCTION_RESULT(r) REGISTER(r, regs[0])
#define FUNCTION_ADDRESS(r) REGISTER(r, pc)

#endif

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

/* Constant throughout one system call, and usually different in the next. */
static __always_inline __u64 syscall_signature(const struct pt_regs *regs)
{
	return (__u64)SYSCALL_NUMBER(regs) << 48 ^ SYSCALL_ARG0(regs, false);
}

#endif
