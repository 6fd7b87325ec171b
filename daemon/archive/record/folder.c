// SPDX-License-Identifier: MIT
#include "daemon/archive/record/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "daemon/archive/writer.h"

#define TWO_DIGITS "[0-9][0-9]"
#define SIX_DIGITS TWO_DIGITS TWO_DIGITS TWO_DIGITS
#define NAME_PATTERN SIX_DIGITS TWO_DIGITS TWO_DIGITS "-" TWO_DIGITS SIX_DIGITS "T" SIX_DIGITS "Z*"
#define HIGHEST_NUMBER 9999999999ULL

static const char *const endings[FILE_KIND_COUNT] = {
	[FILE_COARSE] = ARCHIVE_SUFFIX,
	[FILE_TAIL] = "-tail" ARCHIVE_SUFFIX,
	[FILE_DETAIL] = "-detail" ARCHIVE_SUFFIX,
	[FILE_HOURS] = "-hours" ARCHIVE_SUFFIX,
};

/* Without this a power cut could take a new folder away, with all that was synced inside it. */
static void sync_parent(int fd)
{
	int parent = openat(fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (parent >= 0) {
		fsync(parent);
		close(parent);
	}
}

int folder_open(struct folder *folder, const char *path, bool private)
{
	bool made = !mkdir(path, private ? 0700 : 0750);

	if (!made && errno != EEXIST)
		return -errno;

	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	*folder = (struct folder){ .is_open = true, .fd = fd, .private = private };
	if (made)
		sync_parent(fd);

	int error = flock(fd, LOCK_EX | LOCK_NB) ? -errno : folder_scan(folder);

	if (!error && faccessat(fd, ".", W_OK, AT_EACCESS) && errno == EACCES)
		error = -EACCES;
	if (error)
		folder_close(folder);
	return error;
}

void folder_close(struct folder *folder)
{
	for (enum file_kind kind = 0; kind < FILE_KIND_COUNT; kind++)
		folder_end_file(folder, kind);
	if (folder->is_open)
		close(folder->fd);
	buffer_release(&folder->files);
	folder->is_open = false;
}

static bool is_removed(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && !status.st_nlink;
}

bool folder_was_disturbed(const struct folder *folder)
{
	for (enum file_kind kind = 0; kind < FILE_KIND_COUNT; kind++)
		if (folder->writing[kind].is_open && is_removed(folder->writing[kind].fd))
			return true;
	return folder->is_open && is_removed(folder->fd);
}

/* A filesystem that compresses, or has not yet placed the data, shows fewer blocks. */
static uint64_t bytes_on_disk(const struct stat *status)
{
	return (uint64_t)MAX(status->st_blocks * 512, status->st_size);
}

/* FILE_KIND_COUNT for a name that no recorder gives. */
static enum file_kind kind_of(const char *name)
{
	enum file_kind kind = 0;

	if (fnmatch(NAME_PATTERN, name, 0))
		return FILE_KIND_COUNT;
	while (kind < FILE_KIND_COUNT && strcmp(name + strcspn(name, "Z") + 1, endings[kind]) != 0)
		kind++;
	return kind;
}

static void add_if_ours(struct folder *folder, const char *name)
{
	struct kept_file file = { .kind = kind_of(name), .number = strtoull(name, NULL, 10) };
	struct stat status;

	if (file.kind == FILE_KIND_COUNT ||
	    fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
		return;
	memcpy(file.name, name, strlen(name) + 1);
	file.bytes = bytes_on_disk(&status);
	*BUFFER_PUSH(&folder->files, struct kept_file) = file;
}

int folder_scan(struct folder *folder)
{
	struct dirent **entries;
	int count = scandirat(folder->fd, ".", &entries, NULL, alphasort);

	if (count < 0)
		return -errno;
	folder->files.length = 0;
	for (int i = 0; i < count; i++) {
		add_if_ours(folder, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return 0;
}

uint64_t folder_bytes(const struct folder *folder)
{
	uint64_t bytes = 0;

	BUFFER_FOR_EACH (const struct kept_file, file, &folder->files)
		bytes += file->bytes;
	return bytes;
}

uint64_t folder_last_number(const struct folder *folder)
{
	size_t count = BUFFER_COUNT(&folder->files, struct kept_file);

	return count ? BUFFER_ITEMS(&folder->files, struct kept_file)[count - 1].number : 0;
}

bool folder_is_writing(const struct folder *folder, const struct kept_file *file)
{
	const struct open_file *writing = &folder->writing[file->kind];

	return writing->is_open && !strcmp(writing->file.name, file->name);
}

static struct kept_file *find(const struct buffer *files, const char *name)
{
	BUFFER_FOR_EACH (struct kept_file, file, files)
		if (!strcmp(file->name, name))
			return file;
	return NULL;
}

int folder_delete(struct folder *folder, const char *name)
{
	struct kept_file *file = find(&folder->files, name);

	if (!file)
		return 0;
	if (unlinkat(folder->fd, name, 0) && errno != ENOENT)
		return -errno;
	folder->files.length -= sizeof(*file);
	memmove(file, file + 1, folder->files.length - (size_t)((char *)file - folder->files.data));
	return 0;
}

int folder_begin_file(struct folder *folder, enum file_kind kind, uint64_t number,
		      double unix_seconds)
{
	struct kept_file file = { .kind = kind,
				  .number = MAX(number, folder_last_number(folder) + 1) };
	time_t seconds = (time_t)unix_seconds;
	char date[sizeof("20261226T094455Z")];
	struct tm utc;

	folder_end_file(folder, kind);
	if (file.number > HIGHEST_NUMBER || !gmtime_r(&seconds, &utc) ||
	    !strftime(date, sizeof(date), "%Y%m%dT%H%M%SZ", &utc))
		return -EOVERFLOW;
	snprintf(file.name, sizeof(file.name), "%010" PRIu64 "-%s%s", file.number, date,
		 endings[kind]);

	int fd = openat(folder->fd, file.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			folder->private ? 0600 : 0640);

	if (fd < 0)
		return -errno;
	folder->writing[kind] = (struct open_file){ .is_open = true, .fd = fd, .file = file };
	*BUFFER_PUSH(&folder->files, struct kept_file) = file;
	return 0;
}

static int write_and_sync(const struct folder *folder, const struct open_file *writing,
			  const struct buffer *bytes)
{
	for (size_t done = 0; done < bytes->length;) {
		ssize_t written = write(writing->fd, bytes->data + done, bytes->length - done);

		if (written < 0 && errno != EINTR)
			return -errno;
		done += written < 0 ? 0 : (size_t)written;
	}
	if (fdatasync(writing->fd))
		return -errno;
	/* The name of a new file must last too. Some filesystems cannot sync a folder. */
	return !writing->length && fsync(folder->fd) && errno != EINVAL ? -errno : 0;
}

/* Where this fails too, readers pass over the torn frame, and over what is then written again. */
static void take_back(struct folder *folder, const struct open_file *writing)
{
	if (!writing->length) {
		folder_delete(folder, writing->file.name);
		return;
	}
	while (ftruncate(writing->fd, (off_t)writing->length) && errno == EINTR)
		continue;
}

int folder_append(struct folder *folder, enum file_kind kind, const struct buffer *bytes)
{
	struct open_file *writing = &folder->writing[kind];
	struct kept_file *listed = find(&folder->files, writing->file.name);
	int error = write_and_sync(folder, writing, bytes);
	struct stat status;

	if (error) {
		take_back(folder, writing);
		folder_end_file(folder, kind);
		return error;
	}
	writing->length += bytes->length;
	if (listed && !fstat(writing->fd, &status))
		listed->bytes = bytes_on_disk(&status);
	return 0;
}

void folder_end_file(struct folder *folder, enum file_kind kind)
{
	if (folder->writing[kind].is_open)
		close(folder->writing[kind].fd);
	folder->writing[kind].is_open = false;
}
