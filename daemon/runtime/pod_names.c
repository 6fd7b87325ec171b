// SPDX-License-Identifier: MIT
#include "daemon/runtime/pod_names.h"

static struct pods *pods;

void pod_names_keep_in(struct pods *table)
{
	pods = table;
}

static int check_pod(const cJSON *pod, struct rpc_error *error)
{
	const char *uid = json_text(pod, "pod");
	const char *namespace = json_text(pod, "namespace"), *name = json_text(pod, "pod_name");

	if (!uid || !is_pod_uid(uid))
		return rpc_fail(error, RPC_INVALID_PARAMS, "each `pod` must be a pod's UID");
	if (!namespace || !name || !is_kubernetes_name(namespace) || !is_kubernetes_name(name))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"the `namespace` and `pod_name` of %s must be 1 to %d lower-case "
				"letters, digits, dashes and dots",
				uid, LONGEST_KUBERNETES_NAME);
	return 0;
}

static int check(const struct request *request, struct rpc_error *error)
{
	const cJSON *list = json_field(request->params, "pods"), *item;
	const cJSON *more = json_field(request->params, "more");

	/* Whoever names the pods decides whom a finding blames. */
	if (request->uid != 0)
		return rpc_fail(error, RPC_PERMISSION,
				"only root may name pods; run it again with sudo");
	if (!cJSON_IsArray(list))
		return rpc_fail(error, RPC_INVALID_PARAMS, "`pods` must be a list");
	if (more && !cJSON_IsBool(more))
		return rpc_fail(error, RPC_INVALID_PARAMS, "`more` must be true or false");
	cJSON_ArrayForEach (item, list)
		if (check_pod(item, error))
			return -1;
	return 0;
}

static int call(const struct request *request, struct reply *reply, struct rpc_error *error)
{
	const cJSON *item;

	if (check(request, error))
		return -1;
	cJSON_ArrayForEach (item, json_field(request->params, "pods")) {
		const struct pod *known = pod_by_uid(pods, json_text(item, "pod"));

		if ((!known || known->gone_ns) && pods->present == MOST_PRESENT_PODS) {
			/* Or the table would stay full of pods that have gone. */
			pods_end_listing(pods, request->now.mono_ns);
			return rpc_fail(error, RPC_LIMIT, "a host may have at most %d pods at once",
					MOST_PRESENT_PODS);
		}
		pods_note(pods, json_text(item, "pod"), json_text(item, "namespace"),
			  json_text(item, "pod_name"), request->now.mono_ns);
	}
	if (!cJSON_IsTrue(json_field(request->params, "more")))
		pods_end_listing(pods, request->now.mono_ns);
	json_open_object(&reply->result, NULL);
	json_close_object(&reply->result);
	return 0;
}

const struct method name_pods_method = {
	.name = "name_pods",
	.params = (const char *const[]){ "pods", "more", NULL },
	.has_effect = true,
	.call = call,
};
