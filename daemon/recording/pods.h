/* SPDX-License-Identifier: MIT */
/* The names of Kubernetes pods, present and past. A cgroup's path has only a pod's UID. */
#ifndef IOLENS_PODS_H
#define IOLENS_PODS_H

#include "daemon/recording/store/hash.h"
#include "proto/buffer.h"
#include "proto/kubelet.h"

/* A node runs a few hundred at once. The rest is room for those that have gone. */
#define MOST_PRESENT_PODS 4096
#define MOST_PODS 16384

struct pod {
	struct hash_node node;
	char uid[POD_UID_LENGTH + 1];
	char *namespace, *name;
	uint64_t gone_ns;    /* when a listing first lacked it; 0 until then */
	uint64_t changed_ns; /* when it came, went or was renamed */
	uint64_t listing;    /* the number of the last one that had it */
};

/* Starts zeroed. */
struct pods {
	struct hash_table by_uid;
	struct buffer all; /* of struct pod *, in the order of their arrival */
	size_t present;
	uint64_t listings;  /* how many have ended */
	uint64_t listed_ns; /* when the last did */
};

const struct pod *pod_by_uid(const struct pods *pods, const char *uid);
/* NULL outside a pod, and in one whose name is not known. */
const struct pod *pod_of_cgroup(const struct pods *pods, const char *cgroup);

/* Adds a pod to the listing that is under way. */
void pods_note(struct pods *pods, const char *uid, const char *namespace, const char *name,
	       uint64_t now_ns);
/* Those that it lacked have gone. */
void pods_end_listing(struct pods *pods, uint64_t now_ns);
/* Those that had gone by then, and past MOST_PODS the oldest of the others that have gone. */
void pods_forget_gone(struct pods *pods, uint64_t before_ns);
/* Why new pods get no name any more, or NULL. A constant. */
const char *pods_unlisted(const struct pods *pods, uint64_t now_ns);
void pods_release(struct pods *pods);

#endif
