/* SPDX-License-Identifier: MIT */
/*
 * All that is known of one host, as one object. The collectors write it and the answers read it,
 * and they meet nowhere else. It is told the time, and knows nothing of BPF, files or sockets.
 */
#ifndef IOLENS_RECORDING_H
#define IOLENS_RECORDING_H

#include "daemon/recording/catalogue/catalogue.h"
#include "daemon/recording/finding_board.h"
#include "daemon/recording/losses.h"
#include "daemon/recording/mount_log.h"
#include "daemon/recording/pods.h"
#include "daemon/recording/recorders.h"
#include "daemon/recording/stuck_list.h"
#include "daemon/recording/usage/history.h"
#include "proto/label.h"

#define SYSTEM_NAME_BYTES 64

/* Who recorded it. Text is label values. */
struct origin {
	char instance[17]; /* differs between runs of the daemon */
	char boot[40];     /* the kernel's boot id */
	uint64_t secret;   /* keys the numbers that stand for hidden thread ids */
	char version[32];
	char host[LABEL_SIZE(SYSTEM_NAME_BYTES)];
	char kernel[LABEL_SIZE(SYSTEM_NAME_BYTES)];
	uint32_t pid;
	uint64_t start_ns; /* when measuring began */
};

enum collector_state {
	COLLECTOR_OFF,
	COLLECTOR_ON,
	COLLECTOR_UNAVAILABLE,
};

struct collector_status {
	enum collector_state state;
	const char *hooks; /* the method's name, or NULL */
	bool attribution;  /* never changes within a recording */
	uint64_t until_ns; /* when a timed enable or disable ends; 0: never */
};

/* How the fs collector sees one type of filesystem. */
struct fs_type_status {
	enum hook_method method; /* HOOKS_AUTO: by none */
	const char *remark;      /* why not, or why not by the best method; may be NULL */
	bool mounted;
	struct coverage ops[OP_COUNT]; /* while it has a method, and is mounted */
};

struct own_cost {
	uint64_t cpu_ns;
	uint64_t memory_bytes; /* resident, without the mapped maps */
	uint64_t map_bytes;
	uint64_t clients;
	uint64_t ticks, late_ticks;
	uint64_t longest_turn_ns, longest_turn_cpu_ns; /* 0: not known */
	uint64_t lost_log_lines;
	bool is_locked; /* in memory */
};

/* How the recorder stands at the recording's end. Its strings are constants, or the log's. */
struct status {
	struct collector_status collectors[COLLECTOR_COUNT];
	struct fs_type_status fs_types[FS_TYPE_COUNT];
	const char *mount_events;  /* how mount changes are heard of */
	const char *no_cgroups;    /* why no task's cgroup is known, or NULL */
	const char *late_cgroups;  /* why that of a short-lived one is not */
	const char *unlisted_pods; /* why new pods no longer get names */
	bool tells_apart[CAUSE_COUNT];
	uint64_t slow_ns[OP_COUNT]; /* the thresholds */
	bool slow_is_set[OP_COUNT]; /* by the user, and not left at the default */
	struct own_cost cost;
};

/* What cannot wait for the next tick. */
enum news {
	NEWS_OF_SLOW_CALL = 1,
	NEWS_OF_MOUNT = 2,
	NEWS_OF_FINDING = 4,
};

struct recording {
	struct origin origin;
	const struct metric *const *catalogue; /* ends with NULL */
	struct filesystems filesystems;
	struct mount_log mount_log;
	struct disks disks;
	struct pods pods;
	struct coverage_log coverage;
	struct store *store;
	int64_t weighed_second; /* the end of the running totals that `split_series` are of */
	uint64_t last_tick_ns;
	struct call_log slow_calls;
	struct stuck_list stuck_calls;
	struct usage_history usage[USAGE_OF_COUNT];
	struct finding_board findings; /* of a running daemon only */
	struct losses losses;
	struct status status;
	struct recorders recorders;
	void (*on_news)(enum news news); /* may be NULL */
};

/* Release with recording_free(). */
struct recording *recording_new(uint64_t start_ns, uint64_t budget_bytes);
void recording_free(struct recording *recording);

/* Says that nothing was measured until now. The open tick must be empty. */
void recording_begin(struct recording *recording, uint64_t now_ns);

void recording_add_slow_call(struct recording *recording, const struct call_record *call);
void recording_add_mount_event(struct recording *recording, const struct filesystem *fs,
			       const char *point, bool mounted, uint64_t now_ns);
/* Every task that is stuck, for the list and for the open tick's gauges. */
void recording_set_stuck(struct recording *recording, const struct stuck_call *calls, size_t count,
			 bool truncated, uint64_t seen_ns);
/* Every asynchronous request that is stuck, each of KIND_ASYNC. They move no gauge. */
void recording_set_stuck_requests(struct recording *recording, const struct stuck_call *requests,
				  size_t count, bool truncated, uint64_t seen_ns);

/* Lets go of filesystems, disks and pods whose history has gone. Only between two ticks. */
void recording_forget_past(struct recording *recording, uint64_t now_ns);
/* Closes the open tick. */
void recording_commit(struct recording *recording, uint64_t now_ns);

#endif
