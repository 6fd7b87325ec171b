// SPDX-License-Identifier: MIT
/* iolens name-pods: lists the kubelet's log folders for the daemon, which touches no disk. */
#include "client/cli/commands.h"
#include "client/lib/print.h"
#include "proto/kubelet.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define POD_LOGS "/var/log/pods"
#define PAUSE_SECONDS 2
/* With the longest names, this is half of the daemon's usual limit on a request. */
#define PODS_IN_A_REQUEST 100

/* Returns a list for `name_pods`, or NULL. Part of a listing would say that the rest has gone. */
static cJSON *list_pods(const char *folder, struct failure *failure)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, NULL, NULL);

	if (count < 0) {
		failure_set(
			failure, FAILURE_BAD_PATH,
			"cannot list %s: %s; as root, name the folder of the kubelet's pod logs",
			folder, strerror(errno));
		return NULL;
	}
	cJSON *pods = cJSON_CreateArray();

	for (int i = 0; i < count; free(entries[i++])) {
		const char *name, *uid;

		if (!split_pod_folder(entries[i]->d_name, &name, &uid))
			continue;
		cJSON *pod = cJSON_CreateObject();

		cJSON_AddStringToObject(pod, "pod", uid);
		cJSON_AddStringToObject(pod, "namespace", entries[i]->d_name);
		cJSON_AddStringToObject(pod, "pod_name", name);
		cJSON_AddItemToArray(pods, pod);
	}
	free(entries);
	return pods;
}

/* Empties the list. */
static bool send_pods(struct connection *connection, cJSON *pods, struct failure *failure)
{
	do {
		cJSON *params = cJSON_CreateObject(),
		      *some = cJSON_AddArrayToObject(params, "pods");

		for (int i = 0; pods->child && i < PODS_IN_A_REQUEST; i++)
			cJSON_AddItemToArray(some, cJSON_DetachItemFromArray(pods, 0));
		cJSON_AddBoolToObject(params, "more", pods->child != NULL);

		cJSON *result = connection_call(connection, "name_pods", params, failure);

		if (!result)
			return false;
		cJSON_Delete(result);
	} while (pods->child);
	return true;
}

/* Returns how many pods it named, or -1. */
static int name_pods(const struct invocation *invocation, const char *folder,
		     struct failure *failure)
{
	cJSON *pods = list_pods(folder, failure);
	int count = cJSON_GetArraySize(pods);
	bool sent = pods && send_pods(invocation->connection, pods, failure);

	cJSON_Delete(pods);
	return sent ? count : -1;
}

static bool passes_by_itself(const struct failure *failure)
{
	return failure->code == FAILURE_NO_DAEMON || failure->code == FAILURE_TIMEOUT ||
	       failure->code == RPC_LIMIT;
}

/* Every listing is sent, so a daemon that has restarted needs no more than the next. */
static int run_name_pods(struct invocation *invocation)
{
	const char *folder = invocation->words[0] ? invocation->words[0] : POD_LOGS;
	bool once = invocation_option(invocation, "once");
	struct failure failure = { 0 };
	int status = EXIT_ANSWERED, said = -1;
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	do {
		failure_clear(&failure);

		int count = name_pods(invocation, folder, &failure);

		if (count < 0 && (once || !passes_by_itself(&failure))) {
			status = invocation_fail(invocation, &failure);
			break;
		}
		if (count < 0 && failure.code != said)
			print_warning("%s (still trying)", failure.message);
		else if (failure.code != said)
			print_line(STYLE_PLAIN, "Named %d pod%s from %s", count,
				   count == 1 ? "" : "s", folder);
		fflush(stdout);
		said = failure.code;
	} while (!once && sigtimedwait(&stop, NULL, &(struct timespec){ PAUSE_SECONDS, 0 }) < 0);
	failure_clear(&failure);
	return status;
}

const struct command name_pods_command = {
	.name = "name-pods",
	.synopsis = "[DIR]",
	.summary = "Keep telling the daemon the names of Kubernetes pods (root only)",
	.details = "It lists DIR, where the kubelet keeps the pods' logs (default " POD_LOGS "),\n"
		   "every 2 seconds until it is stopped. That gives the labels `namespace` and\n"
		   "`pod_name`.\n",
	.examples = "  sudo iolens name-pods --once\n"
		    "  iolens fs --by namespace,pod_name\n",
	.options =
		(const struct command_option[]){
			{ "once", NULL, "list the folder once, and exit" },
			{ 0 },
		},
	.optional_word_count = 1,
	.needs_daemon = true,
	.run = run_name_pods,
};
