// SPDX-License-Identifier: MIT
#include "proto/kubelet.h"

#include <fnmatch.h>
#include <string.h>

#include "proto/memory.h"

#define PLUGIN_PREFIX "/volumes/kubernetes.io~"

bool is_pod_uid(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef-");

	return !text[length] && (length == POD_UID_LENGTH || length == STATIC_POD_UID_LENGTH);
}

bool is_kubernetes_name(const char *text)
{
	size_t length = strspn(text, "0123456789abcdefghijklmnopqrstuvwxyz-.");

	return !text[length] && length && length <= LONGEST_KUBERNETES_NAME;
}

bool split_pod_folder(char *folder, const char **name, const char **uid)
{
	char *rest = folder;

	strsep(&rest, "_");
	*name = strsep(&rest, "_");
	*uid = rest;
	return rest && is_kubernetes_name(folder) && is_kubernetes_name(*name) && is_pod_uid(rest);
}

/* ROOT/pods/UID/volumes/kubernetes.io~PLUGIN/NAME, and under that `mount` for a CSI driver. */
char *persistent_volume_at(const char *mount_point)
{
	static const char not_persistent[] =
		"@(empty-dir|secret|configmap|projected|downward-api|git-repo)/*";
	const char *plugin = strstr(mount_point, PLUGIN_PREFIX);

	if (!plugin || fnmatch("*/pods/*" PLUGIN_PREFIX "*/?*", mount_point, 0))
		return NULL;
	plugin += strlen(PLUGIN_PREFIX);
	if (!fnmatch(not_persistent, plugin, FNM_EXTMATCH))
		return NULL;

	const char *name = strchr(plugin, '/') + 1;
	size_t length = strcspn(name, "/");

	if (strcmp(name + length, fnmatch("csi/*", plugin, 0) ? "" : "/mount") != 0)
		return NULL;
	return xasprintf("%.*s", (int)length, name);
}
