// SPDX-License-Identifier: MIT
#include "daemon/answers/query/labels.h"

#include <stdio.h>
#include <string.h>

#include "daemon/recording/store/series.h"
#include "proto/label.h"
#include "proto/label_values.h"

const char *label_name(const struct metric *metric, enum label_id label)
{
	static const char *const names[LABEL_COUNT] = {
		[LABEL_MOUNT] = "mount",
		[LABEL_FSTYPE] = "fstype",
		[LABEL_DEVICE] = "device",
		[LABEL_DEVNUM] = "devnum",
		[LABEL_FSID] = "fsid",
		[LABEL_CGROUP] = "cgroup",
		[LABEL_APP] = "app",
		[LABEL_UNIT] = "unit",
		[LABEL_POD] = "pod",
		[LABEL_CONTAINER] = "container",
		[LABEL_NAMESPACE] = "namespace",
		[LABEL_POD_NAME] = "pod_name",
		[LABEL_PERSISTENT_VOLUME] = "persistentvolume",
	};

	if (label < LABEL_OWN)
		return metric->by_filesystem ? names[label] : NULL;
	if (label < LABEL_CGROUP)
		return metric->labels[label - LABEL_OWN].name;
	if (label == LABEL_APP)
		return metric->who == WHO_CGROUP_AND_APP ? names[label] : NULL;
	return metric->who != WHO_NONE ? names[label] : NULL;
}

struct label_names metric_label_names(const struct metric *metric, bool derived)
{
	struct label_names list = { 0 };
	size_t count = 0;

	for (enum label_id label = 0; label < (derived ? LABEL_COUNT : LABEL_UNIT); label++)
		if (label_name(metric, label) && (derived || label != LABEL_PERSISTENT_VOLUME))
			list.names[count++] = label_name(metric, label);
	return list;
}

enum label_id label_by_name(const struct metric *metric, const char *name)
{
	enum label_id label = 0;

	while (label < LABEL_COUNT &&
	       (!label_name(metric, label) || strcmp(label_name(metric, label), name) != 0))
		label++;
	return label;
}

const char *label_of_no_filesystem(const struct metric *metric)
{
	return metric && metric->collector == COLLECTOR_WAITS ? "" : LABEL_OTHER;
}

static const char *filesystem_label(const struct recording *recording, uint32_t fsid,
				    enum label_id label, struct label_buffer *buffer)
{
	const struct filesystem *fs = filesystem_by_fsid(&recording->filesystems, fsid);

	if (!fs)
		return fsid == FSID_EXPIRED ? NAME_EXPIRED : LABEL_OTHER;
	switch (label) {
	case LABEL_MOUNT:
		return fs->mount;
	case LABEL_FSTYPE:
		return fs->fstype;
	case LABEL_DEVICE:
		return fs->device;
	case LABEL_DEVNUM:
		return fs->devnum;
	case LABEL_PERSISTENT_VOLUME:
		return fs->persistent_volume;
	default:
		snprintf(buffer->text, sizeof(buffer->text), "%u", fsid);
		return buffer->text;
	}
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static const char *pod_label(const struct pods *pods, const char *uid, enum label_id label)
{
	const struct pod *pod = pod_by_uid(pods, uid);

	if (label == LABEL_POD)
		return uid;
	if (!pod)
		return is_pod_uid(uid) ? LABEL_UNKNOWN : "";
	return label == LABEL_NAMESPACE ? pod->namespace : pod->name;
}

const char *label_value_of(const struct recording *recording, const struct series_key *key,
			   enum label_id label, struct label_buffer *buffer)
{
	const char *cgroup = or_empty(key->cgroup);

	if (label < LABEL_OWN && !key->fsid)
		return label_of_no_filesystem(key->metric);
	if (label < LABEL_OWN)
		return filesystem_label(recording, key->fsid, label, buffer);
	if (label < LABEL_CGROUP)
		return or_empty(key->labels[label - LABEL_OWN]);
	if (label == LABEL_APP)
		return or_empty(key->app);
	if (label == LABEL_CGROUP || strcmp(cgroup, LABEL_OTHER) == 0 ||
	    strcmp(cgroup, NAME_EXPIRED) == 0 || strcmp(cgroup, LABEL_UNKNOWN) == 0)
		return cgroup;
	if (label == LABEL_UNIT)
		return cgroup_unit(cgroup, buffer);
	if (label == LABEL_CONTAINER)
		return cgroup_container(cgroup, buffer);
	return pod_label(&recording->pods, cgroup_pod(cgroup, buffer), label);
}

const char *metric_kind_name(enum metric_kind kind)
{
	static const char *const names[] = {
		[METRIC_HISTOGRAM] = "histogram",
		[METRIC_COUNTER] = "counter",
		[METRIC_GAUGE] = "gauge",
		[METRIC_RATIO] = "ratio",
	};

	return names[kind];
}

const char *metric_unit_name(enum metric_unit unit)
{
	static const char *const names[] = {
		[UNIT_COUNT] = "count",
		[UNIT_NS] = "ns",
		[UNIT_BYTES] = "bytes",
		[UNIT_RATIO] = "ratio",
	};

	return names[unit];
}
