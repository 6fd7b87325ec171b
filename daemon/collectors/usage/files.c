// SPDX-License-Identifier: MIT
/* The files collector: the calls that `fs` times, by file. */
#include <stdlib.h>

#include "daemon/collectors/fs/calls.h"
#include "daemon/collectors/usage/stream.h"
#include "daemon/host/mount_watch.h"

/*
 * Without generations an inode's number is soon another file's, and btrfs gives one number to a
 * file in each snapshot. There the path is a part of what tells files apart.
 */
static uint64_t lifetime_of(const struct calls_message *calls, const char *path)
{
	if (!path || (calls->generation && FS_HANDLE_TYPE(calls->fs) != FS_BTRFS))
		return calls->generation;
	return (uint64_t)hash_bytes(0, path, strlen(path)) << 32 | calls->generation;
}

void files_take_calls(struct recording *recording, const struct calls_message *calls)
{
	const struct filesystem *fs = mount_watch_resolve(calls->fs);
	struct who_labels labels;
	struct usage_entry entry = usage_entry_of_task(USAGE_OF_FILES, &calls->task, &labels);
	struct call_identity place = { 0 };

	call_locate(&place, fs, &calls->path);
	entry.kind = calls->inode ? USAGE_NAMED : USAGE_UNNAMED;
	entry.fsid = fs ? fs->fsid : 0;
	entry.number = calls->inode;
	entry.lifetime = lifetime_of(calls, place.path);
	entry.part = calls->task.pid;
	entry.name = place.path;
	entry.named_ns = calls->began_ns;
	entry.gone = calls->inode && calls->marks & FILE_DELETED;
	entry.renamed = calls->inode && calls->marks & FILE_RENAMED;
	entry.has_links = calls->marks & FILE_HAS_LINKS;
	entry.figures = usage_figures_of_calls(&calls->sums);
	usage_note(&recording->usage[USAGE_OF_FILES], USAGE_OF_FILES, &entry);
	call_forget(&place);
}

static const char *start(const struct collector_context *context)
{
	return usage_stream_join(context, USAGE_OF_FILES);
}

static void stop(void)
{
	usage_stream_leave(USAGE_OF_FILES);
}

static bool sample(struct recording *recording, uint64_t now_ns)
{
	usage_stream_drain();
	return false;
}

/* It has no hooks of its own. */
static const char *method(void)
{
	return NULL;
}

const struct collector files_collector = {
	.start = start,
	.stop = stop,
	.sample = sample,
	.take_row = usage_stream_take_row,
	.method = method,
};
