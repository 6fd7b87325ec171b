/* SPDX-License-Identifier: MIT */
/* The names that the kubelet puts in its folders' paths. */
#ifndef IOLENS_KUBELET_H
#define IOLENS_KUBELET_H

#include <stdbool.h>

#define POD_UID_LENGTH 36
#define STATIC_POD_UID_LENGTH 32
/* The most that a folder's name can hold, which is more than Kubernetes allows. */
#define LONGEST_KUBERNETES_NAME 255

bool is_pod_uid(const char *text);
/* Whether it has only the characters of a namespace's or a pod's name. */
bool is_kubernetes_name(const char *text);
/*
 * Cuts the name of a pod's log folder, NAMESPACE_NAME_UID, so that the namespace is left in it.
 * False for any other name.
 */
bool split_pod_folder(char *folder, const char **name, const char **uid);
/* The volume that a pod gets from this mount point, or NULL. Release with free(). */
char *persistent_volume_at(const char *mount_point);

#endif
