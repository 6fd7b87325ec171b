// SPDX-License-Identifier: MIT
/* The names here are in files that must stay readable: add to them, and never change one. */
#include "daemon/recording/members.h"

#define ROW(structure, word, member, member_type)                                                  \
	.name = (word), .type = MEMBER_##member_type,                                              \
	.offset = offsetof(struct structure, member),                                              \
	.size = sizeof(__typeof__(((struct structure *)0)->member))

const char *const metric_kind_words[] = { "histogram", "counter", "gauge", "ratio", NULL };
const char *const metric_unit_words[] = { "", "count", "ns", "bytes", "ratio", NULL };
const char *const metric_who_words[] = { "", "cgroup", "cgroup,app", NULL };
static const char *const states[] = { "off", "on", "unavailable", NULL };
static const char *const levels[] = { "measured", "partly", "not_measured", "not_applicable",
				      NULL };

const struct member origin_members[] = {
	{ ROW(origin, "version", version, CHARS) },    { ROW(origin, "host", host, CHARS) },
	{ ROW(origin, "kernel", kernel, CHARS) },      { ROW(origin, "daemon_pid", pid, NUMBER) },
	{ ROW(origin, "started_ns", start_ns, TIME) }, { 0 },
};

const struct member settings_members[] = {
	{ ROW(status, "mount_events", mount_events, TEXT) },
	{ ROW(status, "no_cgroups", no_cgroups, TEXT) },
	{ ROW(status, "late_cgroups", late_cgroups, TEXT) },
	{ ROW(status, "unlisted_pods", unlisted_pods, TEXT) },
	{ ROW(status, "causes", tells_apart, BOOLS), cause_names },
	{ ROW(status, "slow_ns", slow_ns, NUMBERS), fs_op_names },
	{ ROW(status, "slow_is_set", slow_is_set, BOOLS), fs_op_names },
	{ 0 },
};

const struct member collector_members[] = {
	{ ROW(collector_status, "state", state, WORD), states },
	{ ROW(collector_status, "hooks", hooks, TEXT) },
	{ ROW(collector_status, "attribution", attribution, BOOL) },
	{ ROW(collector_status, "until_ns", until_ns, TIME) },
	{ 0 },
};

const struct member fs_type_members[] = {
	{ ROW(fs_type_status, "hooks", method, WORD), hook_method_names },
	{ ROW(fs_type_status, "reason", remark, TEXT) },
	{ ROW(fs_type_status, "mounted", mounted, BOOL) },
	{ 0 },
};

const struct member cost_members[] = {
	{ ROW(own_cost, "cpu_ns", cpu_ns, NUMBER) },
	{ ROW(own_cost, "memory", memory_bytes, NUMBER) },
	{ ROW(own_cost, "map_memory", map_bytes, NUMBER) },
	{ ROW(own_cost, "clients", clients, NUMBER) },
	{ ROW(own_cost, "ticks", ticks, NUMBER) },
	{ ROW(own_cost, "late_ticks", late_ticks, NUMBER) },
	{ ROW(own_cost, "longest_turn_ns", longest_turn_ns, NUMBER) },
	{ ROW(own_cost, "longest_turn_cpu_ns", longest_turn_cpu_ns, NUMBER) },
	{ ROW(own_cost, "lost_log_lines", lost_log_lines, NUMBER) },
	{ ROW(own_cost, "locked", is_locked, BOOL) },
	{ 0 },
};

const struct member loss_members[] = {
	{ ROW(loss, "collector", source, TEXT) },
	{ ROW(loss, "reason", reason, TEXT) },
	{ ROW(loss, "count", count, NUMBER) },
	{ 0 },
};

const struct member coverage_members[] = {
	{ ROW(coverage, "level", level, WORD), levels, NOT_MEASURED },
	{ ROW(coverage, "reason", reason, TEXT) },
	{ ROW(coverage, "past_reason", past_reason, TEXT) },
	{ ROW(coverage, "routine", routine, BOOL) },
	{ 0 },
};

const struct member filesystem_members[] = {
	{ ROW(filesystem, "fsid", fsid, NUMBER) },
	{ ROW(filesystem, "mount", mount, OWNED) },
	{ ROW(filesystem, "root", mount_root, OWNED) },
	{ ROW(filesystem, "fstype", fstype, OWNED) },
	{ ROW(filesystem, "device", device, OWNED) },
	{ ROW(filesystem, "persistentvolume", persistent_volume, OWNED) },
	{ ROW(filesystem, "uuid", uuid, CHARS) },
	{ ROW(filesystem, "devnum", devnum, CHARS) },
	{ ROW(filesystem, "dev", dev, NUMBER) },
	{ ROW(filesystem, "kernel_name", kernel_name, CHARS) },
	{ ROW(filesystem, "family", type, WORD), fs_type_names, FS_TYPE_NONE },
	{ ROW(filesystem, "disks_missing", disks_missing, TEXT) },
	{ ROW(filesystem, "container", in_container, BOOL) },
	{ ROW(filesystem, "no_journal", has_no_journal, BOOL) },
	{ ROW(filesystem, "seen_ns", seen_ns, TIME) },
	{ ROW(filesystem, "monitored_ns", monitored_ns, TIME) },
	{ ROW(filesystem, "hooks", method, WORD), hook_method_names },
	{ ROW(filesystem, "gone_ns", unmounted_ns, TIME) },
	{ 0 },
};

const struct member point_members[] = {
	{ ROW(mount_point, "mount", path, OWNED) },
	{ ROW(mount_point, "root", root, OWNED) },
	{ ROW(mount_point, "order", order, NUMBER) },
	{ ROW(mount_point, "seen_ns", since_ns, TIME) },
	{ ROW(mount_point, "gone_ns", gone_ns, TIME) },
	{ 0 },
};

const struct member disk_members[] = {
	{ ROW(disk, "disk", name, CHARS) },        { ROW(disk, "devnum", devnum, CHARS) },
	{ ROW(disk, "dev", dev, NUMBER) },         { ROW(disk, "sequence", sequence, NUMBER) },
	{ ROW(disk, "model", model, CHARS) },      { ROW(disk, "serial", serial, CHARS) },
	{ ROW(disk, "untraced", untraced, TEXT) }, { 0 },
};

const struct member known_disk_members[] = {
	{ ROW(known_disk, "seen_ns", seen_ns, TIME) },
	{ ROW(known_disk, "gone_ns", gone_ns, TIME) },
	{ ROW(known_disk, "iostats_off", iostats_off, BOOL) },
	{ 0 },
};

const struct member pod_members[] = {
	{ ROW(pod, "pod", uid, CHARS) },
	{ ROW(pod, "namespace", namespace, OWNED) },
	{ ROW(pod, "pod_name", name, OWNED) },
	{ 0 },
};

const struct member mount_event_members[] = {
	{ ROW(mount_event, "time_ns", time_ns, TIME) },
	{ ROW(mount_event, "mounted", mounted, BOOL) },
	{ ROW(mount_event, "fsid", fsid, NUMBER) },
	{ ROW(mount_event, "mount", mount, OWNED) },
	{ ROW(mount_event, "fstype", fstype, OWNED) },
	{ ROW(mount_event, "device", device, OWNED) },
	{ 0 },
};

const struct member usage_members[] = {
	{ ROW(usage_entry, "type", kind, WORD), usage_kind_words, USAGE_OTHER },
	{ ROW(usage_entry, "fsid", fsid, NUMBER) },
	{ ROW(usage_entry, "cgroup", cgroup, TEXT) },
	{ ROW(usage_entry, "app", app, TEXT) },
	{ ROW(usage_entry, "uid", uid, NUMBER) },
	{ ROW(usage_entry, "named_ns", named_ns, TIME) },
	{ ROW(usage_entry, "figures", figures.of, NUMBERS), usage_figure_words },
	{ ROW(usage_entry, "causes", figures.blocked_ns, NUMBERS), cause_names },
	{ 0 },
};

const struct member file_members[] = {
	{ ROW(usage_entry, "inode", number, NUMBER) },
	{ ROW(usage_entry, "generation", lifetime, NUMBER) },
	{ ROW(usage_entry, "pid", part, NUMBER) },
	{ ROW(usage_entry, "path", name, TEXT) },
	{ ROW(usage_entry, "deleted", gone, BOOL) },
	{ ROW(usage_entry, "renamed", renamed, BOOL) },
	{ ROW(usage_entry, "has_links", has_links, BOOL) },
	{ 0 },
};

const struct member process_members[] = {
	{ ROW(usage_entry, "pid", number, NUMBER) },
	{ ROW(usage_entry, "started_ns", lifetime, TIME) },
	{ ROW(usage_entry, "tid", part, NUMBER) },
	{ ROW(usage_entry, "ppid", parent, NUMBER) },
	{ ROW(usage_entry, "command", name, TEXT) },
	{ ROW(usage_entry, "thread", thread, TEXT) },
	{ ROW(usage_entry, "exited", gone, BOOL) },
	{ 0 },
};

const struct member call_members[] = {
	{ ROW(call_record, "end_ns", end_ns, TIME) },
	{ ROW(call_record, "duration_ns", duration_ns, NUMBER) },
	{ ROW(call_record, "type", call.kind, WORD), call_kind_names },
	{ ROW(call_record, "fsid", call.fsid, NUMBER) },
	{ ROW(call_record, "op", call.op, WORD), fs_op_names, OP_COUNT },
	{ ROW(call_record, "io", call.io, WORD), fs_io_names, IO_COUNT },
	{ ROW(call_record, "call", call.syscall, TEXT) },
	{ ROW(call_record, "cgroup", call.cgroup, TEXT) },
	{ ROW(call_record, "app", call.app, TEXT) },
	{ ROW(call_record, "path", call.path, TEXT), .privacy = OF_CALLER },
	{ ROW(call_record, "path_cut", call.path_cut, BOOL), .privacy = OF_CALLER },
	{ ROW(call_record, "inode", call.inode, NUMBER), .privacy = OF_CALLER },
	{ ROW(call_record, "pid", call.pid, NUMBER), .privacy = OF_CALLER },
	{ ROW(call_record, "tid", call.tid, NUMBER), .privacy = OF_CALLER },
	{ ROW(call_record, "uid", call.uid, NUMBER), .privacy = OF_CALLER },
	{ ROW(call_record, "holder_cgroup", call.holder.cgroup, TEXT) },
	{ ROW(call_record, "holder_app", call.holder.app, TEXT) },
	{ ROW(call_record, "holder_pid", call.holder.pid, NUMBER), .privacy = OF_HOLDER },
	{ ROW(call_record, "holder_uid", call.holder.uid, NUMBER), .privacy = OF_HOLDER },
	{ ROW(call_record, "bytes", bytes, NUMBER) },
	{ ROW(call_record, "error", error, TEXT) },
	{ ROW(call_record, "causes", cause_ns, NUMBERS), cause_names },
	{ ROW(call_record, "waiting", waiting, WORD), cause_names, CAUSE_OTHER },
	{ ROW(call_record, "ongoing", ongoing, BOOL) },
	{ ROW(call_record, "left_out", left_out, NUMBER) },
	{ 0 },
};
