// SPDX-License-Identifier: MIT
#include "daemon/kernel/sleep_causes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/kernel/core.h"
#include "proto/log.h"
#include "proto/memory.h"

#define LINES_PER_PIECE 8192
#define LONGEST_FUNCTION 65536

/*
 * In the order of strcmp(). Callers are listed too where the compiler may inline the one that
 * sleeps.
 */
static const struct sleep_function {
	const char *name;
	unsigned int sign; /* a cause, or an enum sleep_sign */
} functions[] = {
	{ "__alloc_pages_direct_compact", CAUSE_MEMORY },
	{ "__bio_queue_enter", CAUSE_DISK },
	{ "__down", CAUSE_LOCK },
	{ "__down_common", CAUSE_LOCK },
	{ "__down_killable", CAUSE_LOCK },
	{ "__fuse_direct_IO", CAUSE_FUSE },
	{ "__fuse_request_send", CAUSE_FUSE },
	{ "__fuse_simple_request", CAUSE_FUSE },
	{ "__handle_mm_fault", SIGN_FAULT },
	{ "__inode_dio_wait", SIGN_STORAGE },
	{ "__inode_wait_for_writeback", SIGN_STORAGE },
	{ "__jbd2_log_wait_for_space", CAUSE_JOURNAL },
	{ "__lock_buffer", CAUSE_DISK },
	{ "__mem_cgroup_handle_over_high", SIGN_MEMORY_DEBT },
	{ "__mutex_lock", SIGN_OWNED_LOCK },
	{ "__nfs_commit_inode", CAUSE_NETWORK },
	{ "__percpu_down_read", SIGN_PERCPU_LOCK },
	{ "__refrigerator", SIGN_IDLE },
	{ "__rpc_execute", CAUSE_NETWORK },
	{ "__vma_start_write", CAUSE_LOCK },
	{ "__wait_on_buffer", CAUSE_DISK },
	{ "__wait_on_freeing_inode", CAUSE_LOCK },
	{ "__xfs_iunpin_wait", CAUSE_JOURNAL },
	{ "add_transaction_credits", CAUSE_JOURNAL },
	{ "balance_dirty_pages", CAUSE_DIRTY },
	{ "balance_dirty_pages_ratelimited", CAUSE_DIRTY },
	{ "balance_dirty_pages_ratelimited_flags", CAUSE_DIRTY },
	{ "bio_await", CAUSE_DISK },
	{ "bio_await_chain", CAUSE_DISK },
	{ "blk_execute_rq", CAUSE_DISK },
	{ "blk_io_schedule", CAUSE_DISK },
	{ "blk_mq_get_tag", CAUSE_DISK },
	{ "blkcg_maybe_throttle_current", SIGN_IO_DEBT },
	{ "btrfs_commit_transaction", CAUSE_JOURNAL },
	{ "btrfs_start_ordered_extent", CAUSE_DISK },
	{ "btrfs_start_ordered_extent_nowriteback", CAUSE_DISK },
	{ "btrfs_sync_log", CAUSE_JOURNAL },
	{ "btrfs_wait_for_commit", CAUSE_JOURNAL },
	{ "ceph_mdsc_wait_request", CAUSE_NETWORK },
	{ "ceph_osdc_wait_request", CAUSE_NETWORK },
	{ "compound_send_recv", CAUSE_NETWORK },
	{ "coredump_task_exit", SIGN_IDLE },
	{ "d_alloc_parallel", CAUSE_LOCK },
	{ "dmu_tx_delay", CAUSE_DIRTY },
	{ "dmu_tx_wait", CAUSE_DIRTY },
	{ "do_get_write_access", CAUSE_JOURNAL },
	{ "do_page_mkwrite", SIGN_FAULT },
	{ "do_swap_page", CAUSE_MEMORY },
	{ "do_syscall_64", SIGN_SYSCALL_ENTRY },
	{ "ext4_fc_commit", CAUSE_JOURNAL },
	{ "f2fs_issue_checkpoint", CAUSE_JOURNAL },
	{ "f2fs_issue_flush", CAUSE_DISK },
	{ "f2fs_write_checkpoint", CAUSE_JOURNAL },
	{ "fanotify_get_response", CAUSE_FUSE },
	{ "fanotify_handle_event", CAUSE_FUSE },
	{ "filemap_fault", SIGN_FAULT },
	{ "fuse_chan_send", CAUSE_FUSE },
	{ "fuse_direct_IO", CAUSE_FUSE },
	{ "fuse_get_req", CAUSE_FUSE },
	{ "fuse_set_nowrite", CAUSE_FUSE },
	{ "fuse_simple_request", CAUSE_FUSE },
	{ "fuse_sync_fs", CAUSE_FUSE },
	{ "fuse_wait_on_folio_writeback", CAUSE_FUSE },
	{ "fuse_wait_on_page_writeback", CAUSE_FUSE },
	{ "get_signal", SIGN_RESUME },
	{ "handle_mm_fault", SIGN_FAULT },
	{ "inode_dio_wait", SIGN_STORAGE },
	{ "inode_sleep_on_writeback", SIGN_STORAGE },
	{ "inode_wait_for_writeback", SIGN_STORAGE },
	{ "invoke_syscall", SIGN_SYSCALL_ENTRY },
	{ "ioc_rqos_throttle", CAUSE_THROTTLE },
	{ "jbd2_complete_transaction", CAUSE_JOURNAL },
	{ "jbd2_fc_begin_commit", CAUSE_JOURNAL },
	{ "jbd2_journal_lock_updates", CAUSE_JOURNAL },
	{ "jbd2_journal_stop", CAUSE_JOURNAL },
	{ "jbd2_journal_wait_updates", CAUSE_JOURNAL },
	{ "jbd2_log_wait_commit", CAUSE_JOURNAL },
	{ "mem_cgroup_handle_over_high", SIGN_MEMORY_DEBT },
	{ "mem_cgroup_oom_synchronize", CAUSE_MEMORY },
	{ "migration_entry_wait_on_locked", CAUSE_MEMORY },
	{ "nfs4_delay", CAUSE_NETWORK },
	{ "nfs4_wait_clnt_recover", CAUSE_NETWORK },
	{ "nfs_direct_wait", CAUSE_NETWORK },
	{ "nfs_file_direct_read", CAUSE_NETWORK },
	{ "nfs_file_direct_write", CAUSE_NETWORK },
	{ "nfs_wait_bit_killable", CAUSE_NETWORK },
	{ "nfs_wait_on_request", CAUSE_NETWORK },
	{ "percpu_down_write", CAUSE_LOCK },
	{ "percpu_rwsem_wait", SIGN_PERCPU_LOCK },
	{ "reclaim_throttle", CAUSE_MEMORY },
	{ "request_wait_answer", CAUSE_FUSE },
	{ "rpc_wait_bit_killable", CAUSE_NETWORK },
	{ "rpc_wait_for_completion_task", CAUSE_NETWORK },
	{ "rq_qos_wait", CAUSE_THROTTLE },
	{ "rt_mutex_slowlock_block", CAUSE_LOCK },
	{ "rwsem_down_read_slowpath", SIGN_OWNED_LOCK },
	{ "rwsem_down_write_slowpath", SIGN_OWNED_LOCK },
	{ "shmem_swapin_folio", CAUSE_MEMORY },
	{ "start_this_handle", CAUSE_JOURNAL },
	{ "submit_bio_wait", CAUSE_DISK },
	{ "task_work_run", SIGN_RESUME },
	{ "try_charge_memcg", SIGN_CHARGE },
	{ "try_to_compact_pages", CAUSE_MEMORY },
	{ "try_to_free_mem_cgroup_pages", CAUSE_MEMORY },
	{ "try_to_free_pages", CAUSE_MEMORY },
	{ "txg_wait_synced", CAUSE_JOURNAL },
	{ "txg_wait_synced_flags", CAUSE_JOURNAL },
	{ "txg_wait_synced_impl", CAUSE_JOURNAL },
	{ "wait_current_trans", CAUSE_JOURNAL },
	{ "wait_for_free_credits", CAUSE_NETWORK },
	{ "wait_for_response", CAUSE_NETWORK },
	{ "wait_log_commit", CAUSE_JOURNAL },
	{ "wait_transaction_locked", CAUSE_JOURNAL },
	{ "wait_transaction_switching", CAUSE_JOURNAL },
	{ "wb_wait_for_completion", SIGN_STORAGE },
	{ "xfs_ail_push_all_sync", CAUSE_JOURNAL },
	{ "xfs_buf_iowait", CAUSE_DISK },
	{ "xfs_buf_lock", CAUSE_LOCK },
	{ "xfs_buf_wait_unpin", CAUSE_JOURNAL },
	{ "xfs_extent_busy_flush", CAUSE_JOURNAL },
	{ "xfs_iunpin_wait", CAUSE_JOURNAL },
	{ "xfs_log_force", CAUSE_JOURNAL },
	{ "xfs_log_force_seq", CAUSE_JOURNAL },
	{ "xlog_cil_commit", CAUSE_JOURNAL },
	{ "xlog_cil_force_seq", CAUSE_JOURNAL },
	{ "xlog_force_lsn", CAUSE_JOURNAL },
	{ "xlog_grant_head_wait", CAUSE_JOURNAL },
	{ "xlog_wait_on_iclog", CAUSE_JOURNAL },
	{ "zil_commit", CAUSE_JOURNAL },
	{ "zil_commit_flags", CAUSE_JOURNAL },
	{ "zil_commit_impl", CAUSE_JOURNAL },
	{ "zio_wait", CAUSE_DISK },
};
_Static_assert(ARRAY_SIZE(functions) <= SLEEP_RANGES, "raise SLEEP_RANGES");

static FILE *symbols;
static uint64_t modules_seen;
static struct sleep_ranges found;
static size_t found_count;
/* Of every function: one ends where the next begins, and modules list theirs in no order. */
static uint64_t *addresses;
static size_t address_count, address_capacity;
static unsigned int causes_found;

static uint64_t fingerprint_modules(void)
{
	FILE *modules = fopen("/proc/modules", "re");
	uint64_t hash = 1;
	char line[1024];

	/* Names and addresses; the use counts between them change all the time. */
	while (modules && fgets(line, sizeof(line), modules)) {
		const char *address = strstr(line, " 0x");

		for (const char *c = line; *c && *c != ' '; c++)
			hash = hash * 31 + (unsigned char)*c;
		hash = hash * 31 + (address ? strtoull(address, NULL, 16) : 0);
	}
	if (modules)
		fclose(modules);
	return hash;
}

static void end_search(void)
{
	if (symbols)
		fclose(symbols);
	free(addresses);
	symbols = NULL;
	addresses = NULL;
	found_count = address_count = address_capacity = 0;
}

void sleep_causes_refresh(void)
{
	uint64_t modules = fingerprint_modules();

	if (modules == modules_seen)
		return;
	modules_seen = modules;
	end_search();
	symbols = fopen("/proc/kallsyms", "re");
}

static int compare_name(const void *name, const void *function)
{
	return strcmp(name, ((const struct sleep_function *)function)->name);
}

static void take_symbol(char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (!address || strlen(rest) < 4 || !strchr("tTwW", rest[1]))
		return;
	if (address_count == address_capacity) {
		address_capacity = address_capacity * 2 + LINES_PER_PIECE;
		addresses = xreallocarray(addresses, address_capacity, sizeof(*addresses));
	}
	addresses[address_count++] = address;
	char *name = rest + 3;

	/* A copy that the compiler made, such as NAME.isra.0, counts as the function. */
	name[strcspn(name, ".\t\n")] = '\0';
	const struct sleep_function *function =
		bsearch(name, functions, ARRAY_SIZE(functions), sizeof(*functions), compare_name);

	if (!function)
		return;
	if (found_count == SLEEP_RANGES) {
		log_warn("no room for the address of %s, so sleeps in it may get the wrong cause",
			 name);
		return;
	}
	size_t place = found_count++;

	for (; place && found.ranges[place - 1].start > address; place--)
		found.ranges[place] = found.ranges[place - 1];
	found.ranges[place].start = address;
	found.ranges[place].size = LONGEST_FUNCTION;
	found.ranges[place].sign = function->sign;
}

static void end_range_at(uint64_t address)
{
	size_t low = 0;

	for (size_t high = found_count; low < high;) {
		size_t middle = (low + high) / 2;

		if (found.ranges[middle].start < address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low && address - found.ranges[low - 1].start < found.ranges[low - 1].size)
		found.ranges[low - 1].size = (uint32_t)(address - found.ranges[low - 1].start);
}

static void publish(void)
{
	uint8_t edition = core.shared->sleep_ranges_in_use + 1;

	for (size_t i = 0; i < address_count; i++)
		end_range_at(addresses[i]);
	causes_found = 0;
	for (size_t i = 0; i < SLEEP_RANGES; i++)
		if (i < found_count) {
			causes_found |= 1U << found.ranges[i].sign;
		} else {
			found.ranges[i].start = UINT64_MAX;
			found.ranges[i].size = 0;
		}
	core.shared->sleep_ranges[edition % 2] = found;
	__atomic_store_n(&core.shared->sleep_ranges_in_use, edition, __ATOMIC_RELEASE);
	core.shared->sleep_ranges_known = found_count > 0;
	if (!found_count)
		log_warn("/proc/kallsyms shows no addresses, so most waits count as `other`: give "
			 "the daemon CAP_SYSLOG, and keep "
			 "kernel.kptr_restrict below 2");
}

bool sleep_causes_work(void)
{
	char line[1024];

	if (!symbols)
		return false;
	for (int lines = 0; lines < LINES_PER_PIECE; lines++) {
		if (!fgets(line, sizeof(line), symbols)) {
			publish();
			end_search();
			break;
		}
		take_symbol(line);
	}
	return true;
}

void sleep_causes_stop(void)
{
	end_search();
	modules_seen = 0;
}

bool sleep_causes_can_tell(enum cause cause)
{
	if (core_refusal(iolens_switch))
		return cause == CAUSE_OTHER;
	switch (cause) {
	/* Their functions come with a module; without that, nothing can wait for them. */
	case CAUSE_JOURNAL:
	case CAUSE_FUSE:
	case CAUSE_THROTTLE:
		return causes_found != 0;
	case CAUSE_DIRTY:
	case CAUSE_MEMORY:
		return causes_found & (1U << cause);
	case CAUSE_LOCK:
		return causes_found & (1U << SIGN_OWNED_LOCK);
	case CAUSE_FREEZE:
		return causes_found & (1U << SIGN_PERCPU_LOCK);
	default:
		return true;
	}
}
