// SPDX-License-Identifier: MIT
/* The list of the host's disks. The way down to them is in disk_stack.c. */
#include "daemon/host/disks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/kernel/sysfs.h"
#include "proto/label.h"

/* The kernel announces nearly every change to a disk; this catches the rest. */
#define LIST_LIFE_NS (60 * NS_PER_SECOND)
#define VPD_HEADER_BYTES 4

static uint64_t checked_ns, listed_ns, listed_at_event;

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

struct disk disk_describe(const struct disks *disks, const char *name)
{
	const struct known_disk *known = disk_by_name(disks, name);
	struct disk disk = { 0 };
	unsigned int major, minor;

	sysfs_number(&disk.sequence, "/sys/block/%s/diskseq", name);
	/* virtio asks the device for its serial number, so do that once, while it answers. */
	if (known && !known->gone_ns && known->disk.sequence == disk.sequence)
		return known->disk;
	snprintf(disk.name, sizeof(disk.name), "%s", name);
	/* The paths of a multipath NVMe namespace have no number. */
	if (sysfs_text(disk.devnum, sizeof(disk.devnum), "/sys/block/%s/dev", name) > 0 &&
	    sscanf(disk.devnum, "%u:%u", &major, &minor) == 2)
		disk.dev = major << 20 | minor;
	disk.untraced = disk_untraced(name);
	read_identity(&disk);
	return disk;
}

void disk_check_iostats(struct known_disk *known)
{
	uint64_t iostats;

	known->iostats_off =
		!known->disk.untraced &&
		sysfs_number(&iostats, "/sys/block/%s/queue/iostats", known->disk.name) && !iostats;
}

static bool has_a_size(const char *name)
{
	uint64_t sectors;

	return sysfs_number(&sectors, "/sys/block/%s/size", name) && sectors;
}

static void list_again(struct disks *disks, uint64_t now_ns)
{
	DIR *directory = sysfs_list("/sys/block");
	struct buffer found = { 0 };

	for (const char *name; (name = sysfs_next(directory));)
		if (has_a_size(name))
			*BUFFER_PUSH(&found, struct disk) = disk_describe(disks, name);
	BUFFER_FOR_EACH (struct known_disk, known, &disks->known)
		if (!known->gone_ns)
			known->gone_ns = now_ns;
	/* A new one has come at some time since the last look. */
	BUFFER_FOR_EACH (const struct disk, disk, &found)
		disk_check_iostats(disks_add(disks, disk, checked_ns));
	buffer_release(&found);
}

bool disks_catch_up(struct disks *disks, uint64_t now_ns)
{
	uint64_t event = 0;

	sysfs_number(&event, "/sys/kernel/uevent_seqnum");

	bool is_stale = !listed_ns || event != listed_at_event || now_ns > listed_ns + LIST_LIFE_NS;

	if (is_stale) {
		list_again(disks, now_ns);
		listed_ns = now_ns;
		listed_at_event = event;
	}
	checked_ns = now_ns;
	return is_stale;
}
