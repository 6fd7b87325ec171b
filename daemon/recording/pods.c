// SPDX-License-Identifier: MIT
#include "daemon/recording/pods.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/recording/derived.h"
#include "proto/label.h"
#include "proto/memory.h"
#include "proto/units.h"

#define LONGEST_SILENCE_NS (30 * NS_PER_SECOND)

static struct pod *find(const struct pods *pods, const char *uid)
{
	uint32_t hash = hash_bytes(0, uid, strlen(uid));

	for (struct hash_node *node = hash_chain(&pods->by_uid, hash); node; node = node->next)
		if (node->hash == hash && strcmp(((struct pod *)node)->uid, uid) == 0)
			return (struct pod *)node;
	return NULL;
}

const struct pod *pod_by_uid(const struct pods *pods, const char *uid)
{
	return find(pods, uid);
}

const struct pod *pod_of_cgroup(const struct pods *pods, const char *cgroup)
{
	struct label_buffer buffer;

	return cgroup && pods->all.length ? find(pods, cgroup_pod(cgroup, &buffer)) : NULL;
}

static struct pod *add(struct pods *pods, const char *uid)
{
	struct pod *pod = xcalloc(1, sizeof(*pod));

	snprintf(pod->uid, sizeof(pod->uid), "%s", uid);
	pod->node.hash = hash_bytes(0, pod->uid, strlen(pod->uid));
	hash_insert(&pods->by_uid, &pod->node);
	*BUFFER_PUSH(&pods->all, struct pod *) = pod;
	return pod;
}

void pods_note(struct pods *pods, const char *uid, const char *namespace, const char *name,
	       uint64_t now_ns)
{
	struct pod *pod = find(pods, uid);

	pods->present += !pod || pod->gone_ns;
	if (!pod)
		pod = add(pods, uid);
	pod->listing = pods->listings;
	if (!pod->gone_ns && same_text(pod->namespace, namespace) && same_text(pod->name, name))
		return;
	free(pod->namespace);
	free(pod->name);
	pod->namespace = xstrdup(namespace);
	pod->name = xstrdup(name);
	pod->gone_ns = 0;
	pod->changed_ns = now_ns;
}

void pods_end_listing(struct pods *pods, uint64_t now_ns)
{
	BUFFER_FOR_EACH (struct pod *, pod, &pods->all)
		if (!(*pod)->gone_ns && (*pod)->listing != pods->listings) {
			(*pod)->gone_ns = (*pod)->changed_ns = now_ns;
			pods->present--;
		}
	pods->listings++;
	pods->listed_ns = now_ns;
}

static void pod_free(struct pod *pod)
{
	free(pod->namespace);
	free(pod->name);
	free(pod);
}

void pods_forget_gone(struct pods *pods, uint64_t before_ns)
{
	size_t kept = 0;

	BUFFER_FOR_EACH (struct pod *, each, &pods->all) {
		struct pod *pod = *each;

		if (pod->gone_ns && (pod->gone_ns < before_ns || pods->by_uid.count > MOST_PODS)) {
			hash_remove(&pods->by_uid, &pod->node);
			pod_free(pod);
		} else {
			BUFFER_ITEMS(&pods->all, struct pod *)[kept++] = pod;
		}
	}
	pods->all.length = kept * sizeof(struct pod *);
}

const char *pods_unlisted(const struct pods *pods, uint64_t now_ns)
{
	if (!pods->listings || now_ns < pods->listed_ns + LONGEST_SILENCE_NS)
		return NULL;
	return "`iolens name-pods` has stopped, so newer pods have no name";
}

void pods_release(struct pods *pods)
{
	BUFFER_FOR_EACH (struct pod *, pod, &pods->all)
		pod_free(*pod);
	buffer_release(&pods->all);
	hash_release(&pods->by_uid);
}
