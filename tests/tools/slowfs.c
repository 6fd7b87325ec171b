// SPDX-License-Identifier: MIT
/*
 * A FUSE view of a folder, whose reads, writes and fsyncs take a chosen time. Each line of input
 * is a delay in microseconds, or "hold" to keep those calls waiting until the next line. It
 * answers each with "ok", and unmounts when input ends.
 */
#define FUSE_USE_VERSION 31

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned long delay_us;
static bool held;
static bool uncached;

static void be_slow(void)
{
	pthread_mutex_lock(&lock);
	while (held)
		pthread_cond_wait(&changed, &lock);
	unsigned long delay = delay_us;
	pthread_mutex_unlock(&lock);
	if (delay)
		usleep(delay);
}

static void set_speed(const char *line)
{
	pthread_mutex_lock(&lock);
	held = !strcmp(line, "hold\n");
	if (!held)
		delay_us = strtoul(line, NULL, 10);
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}

static const char *relative(const char *path)
{
	return path[1] ? path + 1 : ".";
}

static int answer(long result)
{
	return result < 0 ? -errno : (int)result;
}

static int slow_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
	return answer(file ? fstat((int)file->fh, status) : lstat(relative(path), status));
}

static int slow_readdir(const char *path, void *buffer, fuse_fill_dir_t fill, off_t offset,
			struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
	DIR *folder = opendir(relative(path));

	if (!folder)
		return -errno;
	for (struct dirent *entry; (entry = readdir(folder));)
		fill(buffer, entry->d_name, NULL, 0, 0);
	closedir(folder);
	return 0;
}

static int slow_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
	int fd = open(relative(path), file->flags & ~O_DIRECT, mode);

	if (fd < 0)
		return -errno;
	file->fh = fd;
	file->direct_io = uncached;
	file->keep_cache = !uncached;
	return 0;
}

static int slow_open(const char *path, struct fuse_file_info *file)
{
	return slow_create(path, 0, file);
}

static int slow_release(const char *path, struct fuse_file_info *file)
{
	return answer(close((int)file->fh));
}

static int slow_read(const char *path, char *buffer, size_t size, off_t offset,
		     struct fuse_file_info *file)
{
	be_slow();
	return answer(pread((int)file->fh, buffer, size, offset));
}

static int slow_write(const char *path, const char *buffer, size_t size, off_t offset,
		      struct fuse_file_info *file)
{
	be_slow();
	return answer(pwrite((int)file->fh, buffer, size, offset));
}

static int slow_fsync(const char *path, int data_only, struct fuse_file_info *file)
{
	be_slow();
	return 0;
}

static int slow_fallocate(const char *path, int mode, off_t offset, off_t size,
			  struct fuse_file_info *file)
{
	return answer(fallocate((int)file->fh, mode, offset, size));
}

static int slow_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
	return answer(truncate(relative(path), size));
}

static int slow_mkdir(const char *path, mode_t mode)
{
	return answer(mkdir(relative(path), mode));
}

static int slow_rmdir(const char *path)
{
	return answer(rmdir(relative(path)));
}

static int slow_unlink(const char *path)
{
	return answer(unlink(relative(path)));
}

static int slow_rename(const char *from, const char *to, unsigned int flags)
{
	return answer(renameat2(AT_FDCWD, relative(from), AT_FDCWD, relative(to), flags));
}

static int slow_symlink(const char *target, const char *path)
{
	return answer(symlink(target, relative(path)));
}

static int slow_link(const char *from, const char *to)
{
	return answer(link(relative(from), relative(to)));
}

static int slow_mknod(const char *path, mode_t mode, dev_t device)
{
	return answer(mknod(relative(path), mode, device));
}

static int slow_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
	return answer(chmod(relative(path), mode));
}

static int slow_statfs(const char *path, struct statvfs *status)
{
	return answer(statvfs(".", status));
}

static const struct fuse_operations operations = {
	.getattr = slow_getattr,
	.readdir = slow_readdir,
	.create = slow_create,
	.open = slow_open,
	.release = slow_release,
	.read = slow_read,
	.write = slow_write,
	.fsync = slow_fsync,
	.fallocate = slow_fallocate,
	.truncate = slow_truncate,
	.mkdir = slow_mkdir,
	.rmdir = slow_rmdir,
	.unlink = slow_unlink,
	.rename = slow_rename,
	.symlink = slow_symlink,
	.link = slow_link,
	.mknod = slow_mknod,
	.chmod = slow_chmod,
	.statfs = slow_statfs,
};

static void *serve(void *fuse)
{
	fuse_loop_mt(fuse, 0);
	return NULL;
}

int main(int argc, char **argv)
{
	char *mount_options[] = { "slowfs", "-oallow_other,fsname=slowfs" };
	struct fuse_args arguments = FUSE_ARGS_INIT(2, mount_options);
	pthread_t server;
	char line[32];

	uncached = argc == 4 && !strcmp(argv[3], "--uncached");
	if (argc != 3 && !uncached)
		errx(2, "usage: slowfs FOLDER /MOUNT/POINT [--uncached]");
	if (chdir(argv[1]))
		err(1, "%s", argv[1]);
	struct fuse *fuse = fuse_new(&arguments, &operations, sizeof(operations), NULL);
	if (!fuse || fuse_mount(fuse, argv[2]) || pthread_create(&server, NULL, serve, fuse))
		errx(1, "cannot mount %s", argv[2]);

	while (fgets(line, sizeof(line), stdin)) {
		set_speed(line);
		puts("ok");
		fflush(stdout);
	}
	/* Serving goes on until the last user, such as a loop device, lets go. */
	set_speed("0");
	umount2(argv[2], MNT_DETACH);
	pthread_join(server, NULL);
	return 0;
}
