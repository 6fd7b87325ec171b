// SPDX-License-Identifier: MIT
#include "daemon/collectors/block/volumes.h"

#include "daemon/kernel/sysfs.h"
#include "proto/label_values.h"

#include "volume.skel.h"

static struct hook_set hooks;
static bool wanted;

/* Request-based dm, which is multipath, has requests like a disk. */
static bool is_timed_by_bio(const struct disk *device)
{
	return is_volume_name(device->name) && device->untraced;
}

static void open_programs(void)
{
	struct volume_bpf *object = hook_set_open(&hooks, volume);

	wanted = true;
	if (!object)
		return;
	hook_set_add(&hooks, object->progs.iolens_vol_out, .skips_uncounted = true);
	hook_set_add(&hooks, object->progs.iolens_vol_in);
}

void volumes_refresh(const struct collector_context *context)
{
	BUFFER_FOR_EACH (const struct known_disk, known, &context->recording->disks.known)
		if (!wanted && !known->gone_ns && is_timed_by_bio(&known->disk))
			open_programs();
}

bool volumes_work(void)
{
	return hook_set_step(&hooks);
}

void volumes_sample(struct recording *recording)
{
	report_skips(recording, &hooks, COLLECTOR_BLOCK);
}

void volumes_stop(void)
{
	hook_set_close(&hooks);
	wanted = false;
}

/* md clones a bio only to account for it. One that it merely redirects never completes there. */
static bool may_redirect(const struct disk *device)
{
	uint64_t iostats;

	return device->name[0] == 'm' &&
	       sysfs_number(&iostats, "/sys/block/%s/queue/iostats", device->name) && !iostats;
}

struct coverage volumes_coverage(const struct disk *device)
{
	if (device && !is_timed_by_bio(device))
		return (struct coverage){ NOT_APPLICABLE,
					  .reason = "it has requests, which block.latency times" };
	if (!device && !wanted)
		return (struct coverage){ NOT_APPLICABLE,
					  .reason = "this host has no device-mapper or md device" };
	if (device && hook_set_is_attached(&hooks) && may_redirect(device))
		return (struct coverage){
			PARTLY_MEASURED,
			.reason = "its iostats are off, so md may pass I/O on and not hear of its "
				  "end",
			"its iostats were off, so md may have passed I/O on and not heard of its "
			"end",
		};
	return coverage_of_hooks(&hooks);
}
