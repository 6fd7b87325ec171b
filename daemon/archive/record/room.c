// SPDX-License-Identifier: MIT
#include "daemon/archive/record/room.h"

#include <sys/param.h>
#include <sys/statvfs.h>

#include "proto/memory.h"

#define AUTO_FLOOR_DIVISOR 20
#define AUTO_FLOOR_MOST_BYTES (1ULL << 30)
#define BLOCK_BYTES 4096
#define LONGEST_FILE_SECONDS 7200
#define LONGEST_HOURLY_FILE_SECONDS 86400
#define DETAIL_SHARE_DIVISOR 3

struct space {
	uint64_t floor;
	uint64_t lacking; /* to the floor, once the new bytes are written */
};

static struct space space_of(const struct folder *folder, uint64_t min_free, uint64_t more)
{
	struct statvfs fs;

	/* Some FUSE servers give no size at all. */
	if (fstatvfs(folder->fd, &fs) || !fs.f_blocks)
		return (struct space){ 0 };

	uint64_t size = (uint64_t)fs.f_blocks * fs.f_frsize;
	uint64_t unused = (uint64_t)fs.f_bavail * fs.f_frsize;
	uint64_t floor = min_free == MIN_FREE_AUTO
				 ? MIN(size / AUTO_FLOOR_DIVISOR, AUTO_FLOOR_MOST_BYTES)
				 : min_free;

	return (struct space){ floor, floor + more > unused ? floor + more - unused : 0 };
}

/* A file ends before the next of its kind begins. */
static uint64_t end_of(const struct folder *folder, const struct kept_file *file)
{
	uint64_t latest = file->number + (file->kind == FILE_HOURS ? LONGEST_HOURLY_FILE_SECONDS
								   : LONGEST_FILE_SECONDS);

	BUFFER_FOR_EACH (const struct kept_file, other, &folder->files)
		if (other > file && other->kind == file->kind)
			return MIN(other->number, latest);
	return latest;
}

static const struct kept_file *one_too_old(const struct folder *folder, uint64_t keep_seconds,
					   uint64_t recorded)
{
	BUFFER_FOR_EACH (const struct kept_file, file, &folder->files)
		if (file->number + keep_seconds < recorded && !folder_is_writing(folder, file) &&
		    end_of(folder, file) + keep_seconds < recorded)
			return file;
	return NULL;
}

/* The oldest, unless a host that is often slow has let detail crowd out the coarse steps. */
static const struct kept_file *least_wanted(const struct folder *folder)
{
	const struct kept_file *oldest = NULL, *oldest_detail = NULL;
	uint64_t detail_bytes = 0;

	BUFFER_FOR_EACH (const struct kept_file, file, &folder->files) {
		if (folder_is_writing(folder, file))
			continue;
		oldest = oldest ? oldest : file;
		if (file->kind != FILE_DETAIL)
			continue;
		oldest_detail = oldest_detail ? oldest_detail : file;
		detail_bytes += file->bytes;
	}
	return detail_bytes > folder_bytes(folder) / DETAIL_SHARE_DIVISOR ? oldest_detail : oldest;
}

static uint64_t deletable_bytes(const struct folder *folder)
{
	uint64_t bytes = 0;

	BUFFER_FOR_EACH (const struct kept_file, file, &folder->files)
		bytes += folder_is_writing(folder, file) ? 0 : file->bytes;
	return bytes;
}

static char *delete_file(struct folder *folder, const struct kept_file *file)
{
	int error = folder_delete(folder, file->name);

	return error ? xasprintf("cannot delete %s: %s", file->name, strerror(-error)) : NULL;
}

static char *delete_bytes(struct folder *folder, uint64_t bytes)
{
	const struct kept_file *file;
	char *problem = NULL;

	while (!problem && bytes && (file = least_wanted(folder))) {
		bytes -= MIN(bytes, file->bytes);
		problem = delete_file(folder, file);
	}
	return problem;
}

static char *keep_to_age(struct folder *folder, uint64_t keep_ns, uint64_t recorded)
{
	const struct kept_file *file;
	char *problem = NULL;

	while (!problem && (file = one_too_old(folder, keep_ns / NS_PER_SECOND, recorded)))
		problem = delete_file(folder, file);
	return problem;
}

static char *keep_to_size(struct folder *folder, uint64_t max_bytes, uint64_t more)
{
	uint64_t wanted = folder_bytes(folder) + more, excess = wanted - MIN(wanted, max_bytes);

	if (excess > deletable_bytes(folder))
		return xasprintf("its limit of %s is too small for this host; raise it",
				 exact_size(max_bytes).text);
	return delete_bytes(folder, excess);
}

static char *keep_to_floor(struct folder *folder, uint64_t min_free, uint64_t more)
{
	struct space space = space_of(folder, min_free, more);

	/* History is not thrown away when that would not be enough. */
	if (space.lacking <= deletable_bytes(folder))
		return delete_bytes(folder, space.lacking);
	if (!space.floor)
		return xstrdup("its filesystem is full");
	return xasprintf("its filesystem is too full to leave %s free",
			 format_size((double)space.floor).text);
}

char *room_make(struct folder *folder, const struct retention *retention, uint64_t recorded,
		uint64_t more)
{
	char *problem = keep_to_age(folder, retention->keep_ns, recorded);

	more = roundup(more, BLOCK_BYTES);
	if (!problem)
		problem = keep_to_size(folder, retention->max_bytes, more);
	return problem ? problem : keep_to_floor(folder, retention->min_free_bytes, more);
}
