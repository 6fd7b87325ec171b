/* SPDX-License-Identifier: MIT */
/* No task sleeps for an asynchronous request, so nothing splits its time. */
#include <math.h>

#include "daemon/answers/why/causes/cause.h"

#define EXPLAINED_SHARE 0.3

static enum cause cause_beneath(struct finding *finding, struct who who, double share)
{
	const struct filesystem *fs = finding_filesystem(finding);
	enum fs_type type = fs ? fs->type : FS_TYPE_NONE;

	if (type == FS_NFS || type == FS_CIFS || type == FS_CEPH)
		return CAUSE_NETWORK;
	if (type == FS_FUSE)
		return CAUSE_FUSE;
	if (share >= EXPLAINED_SHARE || finding->hung_disk)
		return CAUSE_DISK;
	if (is_at_io_limit(finding, who))
		return CAUSE_THROTTLE;
	return volume_adds_time(finding) ? CAUSE_DISK : CAUSE_OTHER;
}

void infer_cause(struct finding *finding, struct who who)
{
	double mean_ns = (double)finding_calls(finding).now.mean;
	double beneath_ns = fmax(finding->disk.mean_ns, finding->volume.mean_ns);
	double share = mean_ns > 0 ? fmin(1, beneath_ns / mean_ns) : 0;

	finding->share_base = SHARE_INFERRED;
	if (source_is_by_disk(finding->activity.source)) {
		finding->cause = CAUSE_DISK;
		finding->share = 1;
		return;
	}
	if (finding->episode.symptom == SYMPTOM_STUCK)
		share = 0;
	finding->cause = cause_beneath(finding, who, share);
	finding->share = finding->cause == CAUSE_DISK && share > 0 ? share : 1 - share;
}
