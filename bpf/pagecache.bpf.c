// SPDX-License-Identifier: MIT
/* The page cache of regular files: reads, mmap faults, and what comes in and goes out. */
#include <asm/fcntl.h>

#include "bpf/calls.h"
#include "bpf/descriptors.h"
#include "bpf/layers.h"
#include "bpf/rows.h"
#include "bpf/task_storage.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct page {
	struct address_space *mapping;
	unsigned char compound_order;
};

struct folio {
	struct address_space *mapping;
	unsigned long _flags_1;
	unsigned char _folio_order;
};

struct file_operations {
	void (*read_iter)(void);
};

struct inode___opened {
	const struct file_operations *i_fop;
};

struct vm_area_struct {
	struct file *vm_file;
};

struct vm_fault {
	struct vm_area_struct *vma;
};

struct task_struct___faulting {
	unsigned long min_flt, maj_flt;
};

#pragma clang attribute pop

enum pageflags {
	PG_head = 6,
};

#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define IOCB_DIRECT (1 << 17)
#define NO_SYSCALL 0xffffffff

const volatile __u64 page_bytes;
/* Which of the hooks below are attached. The system call stands in for those that are not. */
const volatile bool reads_are_hooked, faults_are_hooked;

/* What a task is doing, by the address of the file's mapping. */
struct activity {
	__u64 reading;
	__u64 faulting;
	__u64 fault_number;
};

TASK_STORAGE(activities, struct activity);

static __always_inline struct activity *own_activity(void)
{
	struct activity *activity = own_storage(&activities, true);

	if (!activity)
		count_loss(COLLECTOR_PAGECACHE, LOSS_CALLS_FULL);
	return activity;
}

/* The handle of a regular file's filesystem, or 0. */
__noinline int fs_of_mapping(__u64 mapping)
{
	struct inode *inode = BPF_CORE_READ((struct address_space *)mapping, host);

	/* An inode that holds a filesystem's own tables may look regular, but cannot be read. */
	if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG ||
	    !BPF_CORE_READ((struct inode___opened *)inode, i_fop, read_iter))
		return 0;
	int fs = fs_handle_of((__u64)BPF_CORE_READ(inode, i_sb), 0);

	if (fs == FS_TABLE_FULL)
		count_loss(COLLECTOR_PAGECACHE, LOSS_FILESYSTEMS_FULL);
	return fs > 0 ? fs : 0;
}

__noinline int count(__u32 fs, __u64 value, __u64 amount)
{
	struct row_key key = { ROW_WHAT(COLLECTOR_PAGECACHE, 0, 0, fs) | ROW_ON_FILESYSTEM };

	if (!fs || value >= PAGECACHE_VALUE_COUNT)
		return 0;
	if (value != PAGECACHE_EVICTED)
		who_is(&key.who, bpf_get_current_task_btf());
	struct kernel_row *row = row_take(&key, NO_BUCKET);

	if (row) {
		row->values[value] += amount;
		row->values[PAGECACHE_READS] += value == PAGECACHE_READ_BYTES;
		row_release(row);
	}
	return 0;
}

/* ---- Reads ---- */

static __always_inline int begin_read(struct file *file)
{
	struct activity *activity = own_activity();

	if (activity)
		activity->reading = (__u64)file->f_mapping;
	return 0;
}

static __always_inline int end_read(struct file *file, bool counts, __u64 bytes)
{
	struct activity *activity = own_storage(&activities, false);

	if (activity)
		activity->reading = 0;
	if (counts)
		count(fs_of_mapping(address_of(file->f_mapping)), PAGECACHE_READ_BYTES, bytes);
	return 0;
}

SEC("fentry/filemap_read")
int iolens_read_in(__u64 *args)
{
	return begin_read(((struct kiocb *)args[0])->ki_filp);
}

/* A short direct read goes on here, and the result includes what it had read already. */
SEC("fexit/filemap_read")
int iolens_read_out(__u64 *args)
{
	struct kiocb *iocb = (void *)args[0];
	__s64 bytes = args[3] - args[2];

	return end_read(iocb->ki_filp, bytes > 0 || (!bytes && !(iocb->ki_flags & IOCB_DIRECT)),
			bytes);
}

SEC("fentry/filemap_splice_read")
int iolens_send_in(__u64 *args)
{
	return begin_read((void *)args[0]);
}

SEC("fexit/filemap_splice_read")
int iolens_send_out(__u64 *args)
{
	return end_read((void *)args[0], (__s64)args[5] >= 0, args[5]);
}

static __always_inline enum fs_op op_of_syscall(struct task_struct *task, __u64 number)
{
	barrier_var(number);
	if (number >= SYSCALL_NUMBERS)
		return OP_COUNT;
	return syscall_op(syscall_kind_of(number, IN_32BIT_CALL(task)));
}

/* The file of the system call in progress, which is a read or a write. Returns its filesystem. */
__noinline int file_of_syscall(struct file_target *target)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = user_registers(task);

	if (!target)
		return 0;
	return target_of_descriptor(false, target, task, SYSCALL_ARG0(regs, IN_32BIT_CALL(task)),
				    OP_READ);
}

SEC("tp_btf/sys_exit")
int iolens_read_end(__u64 *args)
{
	__u64 number = SYSCALL_NUMBER((struct pt_regs *)args[0]);
	__s64 result = args[1];

	barrier_var(number);
	if (number >= SYSCALL_NUMBERS || !shared.syscalls.listed[number] || result < 0 ||
	    op_of_syscall(bpf_get_current_task_btf(), number) != OP_READ)
		return 0;
	struct file_target target = {};
	int fs = file_of_syscall(&target);
	struct file *file = (void *)target.file;

	if (fs == FS_TABLE_FULL)
		count_loss(COLLECTOR_PAGECACHE, LOSS_FILESYSTEMS_FULL);
	else if (fs && FS_HANDLE_TYPE(fs) != FS_ZFS && !(BPF_CORE_READ(file, f_flags) & O_DIRECT))
		count(fs, PAGECACHE_READ_BYTES, result);
	return 0;
}

/* ---- Faults ---- */

/* The kernel counts a fault once, at its end, however often it was retried. */
static __always_inline __u64 fault_number(void)
{
	struct task_struct___faulting *task = (void *)bpf_get_current_task_btf();

	return task->min_flt + task->maj_flt + 1;
}

static __always_inline int in_fault(__u64 mapping)
{
	struct activity *activity = own_activity();
	__u64 number = fault_number();

	if (!activity || (activity->fault_number == number && activity->faulting == mapping))
		return 0;
	activity->fault_number = number;
	activity->faulting = mapping;
	return count(fs_of_mapping(mapping), PAGECACHE_FAULTS, 1);
}

#define FAULT_HOOKS(name, function)                                                                \
	SEC("raw_tp/mm_" #function)                                                                \
	int iolens_##name(__u64 *args)                                                             \
	{                                                                                          \
		return in_fault(args[0]);                                                          \
	}                                                                                          \
	SEC("fentry/" #function)                                                                   \
	int iolens_##name##_in(__u64 *args)                                                        \
	{                                                                                          \
		return in_fault(                                                                   \
			address_of(((struct vm_fault *)args[0])->vma->vm_file->f_mapping));        \
	}

FAULT_HOOKS(fault, filemap_fault)
FAULT_HOOKS(map, filemap_map_pages)

/* ---- Pages in and out. Before Linux 5.17 the tracepoints pass a page, not a folio. ---- */

static __always_inline __u64 mapping_of(__u64 folio)
{
	if (bpf_core_field_exists(((struct folio *)0)->mapping))
		return (__u64)BPF_CORE_READ((struct folio *)folio, mapping);
	return (__u64)BPF_CORE_READ((struct page *)folio, mapping);
}

static __always_inline __u64 bytes_of(__u64 address)
{
	struct page *second = (void *)(address + bpf_core_type_size(struct page));
	struct folio *folio = (void *)address;
	__u64 flags;

	/* The flags come first in every version, though their type has changed. */
	bpf_probe_read_kernel(&flags, sizeof(flags), folio);
	if (!(flags >> bpf_core_enum_value(enum pageflags, PG_head) & 1))
		return page_bytes;
	if (bpf_core_field_exists(second->compound_order))
		return page_bytes << BPF_CORE_READ(second, compound_order);
	if (bpf_core_field_exists(folio->_folio_order))
		return page_bytes << BPF_CORE_READ(folio, _folio_order);
	return page_bytes << (BPF_CORE_READ(folio, _flags_1) & 0xff);
}

/* Returns one of the FILL values. */
__noinline int context_of(__u64 mapping)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct activity *activity = own_storage(&activities, false);
	__u64 inode = (__u64)BPF_CORE_READ((struct address_space *)mapping, host);

	if (activity && activity->faulting == mapping && activity->fault_number == fault_number())
		return FILL_FAULT;
	if (activity && activity->reading == mapping)
		return FILL_READ;
	struct call *call = call_find(task->pid);

	/* With function hooks the fs collector also knows of writes by io_uring and by splice. */
	if (call && call->state != CALL_UNTIMED && call->op == OP_WRITE && call->inode == inode)
		return FILL_WRITE;
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER))
		return FILL_OTHER;
	__u64 number = SYSCALL_NUMBER(user_registers(task));

	if (number == NO_SYSCALL)
		return faults_are_hooked ? FILL_OTHER : FILL_FAULT;
	enum fs_op op = op_of_syscall(task, number);
	struct file_target target = {};

	if (op > OP_WRITE || !file_of_syscall(&target) || target.inode != inode)
		return FILL_OTHER;
	if (op == OP_WRITE)
		return FILL_WRITE;
	return reads_are_hooked ? FILL_OTHER : FILL_READ;
}

SEC("raw_tp/mm_filemap_add_to_page_cache")
int iolens_fill(__u64 *args)
{
	__u64 mapping = mapping_of(args[0]);
	__u32 fs = fs_of_mapping(mapping);

	return fs ? count(fs, context_of(mapping), bytes_of(args[0])) : 0;
}

SEC("raw_tp/mm_filemap_delete_from_page_cache")
int iolens_evict(__u64 *args)
{
	__u32 fs = fs_of_mapping(mapping_of(args[0]));

	return fs ? count(fs, PAGECACHE_EVICTED, bytes_of(args[0])) : 0;
}
