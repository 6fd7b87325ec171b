// SPDX-License-Identifier: MIT
/* The list of the host's disks. The way down to them is in disk_stack.c. */
#include "daemon/host/disks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/kernel/sysfs.h"
#include "proto/clock.h"
#include "proto/label.h"
#include "proto/memory.h"

/* The kernel announces nearly every change to a disk; this catches the rest. */
#define LIST_LIFE_NS (10 * NS_PER_SECOND)
#define VPD_HEADER_BYTES 4

static struct disk *disks;
static size_t disk_count;
static uint64_t listed_ns, listed_at_event;

bool disk_only_passes_io_on(const char *name)
{
	return strncmp(name, "dm-", 3) == 0 || strncmp(name, "md", 2) == 0 ||
	       strncmp(name, "nvme", 4) == 0;
}

const char *disk_untraced(const char *name)
{
	if (sysfs_exists("/sys/block/%s/mq", name) || !sysfs_exists("/sys/block/%s", name))
		return NULL;
	if (disk_only_passes_io_on(name))
		return "it only passes I/O on, so its requests show on the disks beneath it";
	return "its driver has no request queue, so the kernel gives no request events for it";
}

static void copy_as_label(char *label, size_t size, const char *text)
{
	char escaped[LABEL_SIZE(128)];

	label_escape(escaped, text + strspn(text, " "));
	snprintf(label, size, "%.*s", (int)size - 1, escaped);
	label[utf8_valid_length(label)] = '\0';
}

static void read_identity(struct disk *disk)
{
	char text[128];

	if (sysfs_text(text, sizeof(text), "/sys/block/%s/device/model", disk->name) > 0 ||
	    sysfs_text(text, sizeof(text), "/sys/block/%s/device/name", disk->name) > 0)
		copy_as_label(disk->model, sizeof(disk->model), text);
	if (sysfs_text(text, sizeof(text), "/sys/block/%s/device/serial", disk->name) > 0 ||
	    sysfs_text(text, sizeof(text), "/sys/block/%s/serial", disk->name) > 0)
		copy_as_label(disk->serial, sizeof(disk->serial), text);
	else if (sysfs_text(text, sizeof(text), "/sys/block/%s/device/vpd_pg80", disk->name) >
		 VPD_HEADER_BYTES)
		copy_as_label(disk->serial, sizeof(disk->serial), text + VPD_HEADER_BYTES);
}

static int by_name(const void *left, const void *right)
{
	return strverscmp(((const struct disk *)left)->name, ((const struct disk *)right)->name);
}

static const struct disk *find_listed(const char *name)
{
	struct disk wanted;

	snprintf(wanted.name, sizeof(wanted.name), "%s", name);
	return disk_count ? bsearch(&wanted, disks, disk_count, sizeof(*disks), by_name) : NULL;
}

static struct disk read_disk(const char *name)
{
	const struct disk *known = find_listed(name);
	struct disk disk = { 0 };
	unsigned int major, minor;

	sysfs_number(&disk.sequence, "/sys/block/%s/diskseq", name);
	/* virtio asks the device for its serial number, so do that once, while it answers. */
	if (known && known->sequence == disk.sequence)
		return *known;
	snprintf(disk.name, sizeof(disk.name), "%s", name);
	/* The paths of a multipath NVMe namespace have no number. */
	if (sysfs_text(disk.devnum, sizeof(disk.devnum), "/sys/block/%s/dev", name) > 0 &&
	    sscanf(disk.devnum, "%u:%u", &major, &minor) == 2)
		disk.dev = major << 20 | minor;
	disk.untraced = disk_untraced(name);
	read_identity(&disk);
	return disk;
}

static void list_again(void)
{
	DIR *directory = sysfs_list("/sys/block");
	struct disk *found = NULL;
	size_t count = 0;

	for (const char *name; (name = sysfs_next(directory));) {
		uint64_t sectors;

		if (!sysfs_number(&sectors, "/sys/block/%s/size", name) || !sectors)
			continue;
		found = xreallocarray(found, count + 1, sizeof(*found));
		found[count++] = read_disk(name);
	}
	if (count)
		qsort(found, count, sizeof(*found), by_name);
	free(disks);
	disks = found;
	disk_count = count;
}

const struct disk *disks_all(size_t *count)
{
	uint64_t now_ns = monotonic_ns(), event = 0;

	sysfs_number(&event, "/sys/kernel/uevent_seqnum");
	if (!listed_ns || event != listed_at_event || now_ns - listed_ns > LIST_LIFE_NS) {
		list_again();
		listed_ns = now_ns;
		listed_at_event = event;
	}
	*count = disk_count;
	return disks;
}

struct disk disk_describe(const char *name)
{
	size_t count;

	if (!listed_ns)
		disks_all(&count);
	return read_disk(name);
}
