// SPDX-License-Identifier: MIT
#include "client/lib/ask.h"

#include "client/lib/caveats.h"
#include "client/lib/filter.h"
#include "client/lib/moment.h"
#include "client/lib/path.h"
#include "client/lib/text.h"
#include "proto/label.h"
#include "proto/memory.h"

#include <stdlib.h>
#include <string.h>

static void add_moment(cJSON *params, const char *name, const char *text, double now)
{
	double moment;

	if (text && parse_moment(text, now, &moment))
		cJSON_AddNumberToObject(params, name, moment);
}

cJSON *ask_params(const struct invocation *invocation)
{
	cJSON *params = cJSON_CreateObject();
	double now = unix_now();

	if (invocation->where->child)
		cJSON_AddItemToObject(params, "where", cJSON_Duplicate(invocation->where, true));
	if (invocation->where_not->child)
		cJSON_AddItemToObject(params, "not", cJSON_Duplicate(invocation->where_not, true));
	if (invocation->total)
		cJSON_AddStringToObject(params, "window", "total");
	else if (invocation->window > 0)
		cJSON_AddNumberToObject(params, "window", invocation->window);
	add_moment(params, "start", invocation->start, now);
	add_moment(params, "end", invocation->end, now);
	return params;
}

void params_set_span(cJSON *params, double start, double end)
{
	cJSON_DeleteItemFromObject(params, "window");
	cJSON_DeleteItemFromObject(params, "start");
	cJSON_DeleteItemFromObject(params, "end");
	cJSON_AddNumberToObject(params, "start", start);
	cJSON_AddNumberToObject(params, "end", end);
}

cJSON *ask_query_params(const struct invocation *invocation, const char *metric, const char *by)
{
	cJSON *params = ask_params(invocation);

	cJSON_AddStringToObject(params, "metric", metric);
	if (by) {
		cJSON *labels = cJSON_AddArrayToObject(params, "by");
		char *list = xstrdup(by), *rest;

		for (char *label = strtok_r(list, ", ", &rest); label;
		     label = strtok_r(NULL, ", ", &rest))
			cJSON_AddItemToArray(labels, cJSON_CreateString(label));
		free(list);
	}
	return params;
}

cJSON *ask_mounts_params(const cJSON *question)
{
	static const char *const kept[] = { "where", "not", "window", "start", "end" };
	cJSON *params = cJSON_CreateObject();

	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		if (json_field(question, kept[i]))
			cJSON_AddItemToObject(params, kept[i],
					      cJSON_Duplicate(json_field(question, kept[i]), true));
	filter_keep_labels(params, FILESYSTEM_LABELS);
	if (params_use_labels(params, FILESYSTEM_LABELS))
		return params;
	cJSON_Delete(params);
	return NULL;
}

/* What one round of lookups has learnt, so that a dead mount is waited for only once. */
struct resolver {
	struct invocation *invocation;
	struct time_span span; /* of the questions */
	cJSON *mounts;
	cJSON *resolved; /* path -> its meaning */
	struct failure failure;
	bool changed;
};

/* Returns 1 if the value is or was a mount point, or matches one; 0 if not; -1 on failure. */
static int daemon_knows_mount(struct resolver *resolver, const char *value)
{
	cJSON *params = cJSON_CreateObject();

	filter_set(params, "mount", value);
	/* Of an archive, only the files that the questions need are to be read. */
	if (resolver->invocation->connection == resolver->invocation->source->files &&
	    resolver->span.end > resolver->span.start && resolver->span.start >= 0)
		params_set_span(params, resolver->span.start, resolver->span.end);
	else
		cJSON_AddStringToObject(params, "window", "total");

	cJSON *picked = connection_call(resolver->invocation->connection, "mounts", params,
					&resolver->failure);
	bool known = picked && (!pattern_has_wildcard(value) ||
				cJSON_GetArraySize(json_field(picked, "filesystems")));

	cJSON_Delete(picked);
	return picked || resolver->failure.code == RPC_NOT_MOUNTED ? known : -1;
}

/* This host's files say nothing of a recording's: the nearest mount point above it is taken. */
static char *look_up_in_recording(struct resolver *resolver, const char *value)
{
	char *mount = xstrdup(value);
	int known = 0;

	if (pattern_has_wildcard(value))
		return mount;
	while (!known && *mount == '/' && mount[1] && !strstr(value, "/..")) {
		char *slash = strrchr(mount, '/');

		slash[slash == mount] = '\0';
		known = daemon_knows_mount(resolver, mount);
	}
	if (known > 0 && strspn(value + strlen(mount), "/") < strlen(value + strlen(mount)))
		caveat_add(resolver->invocation->source->caveats,
			   "%s is no mount point in the recording, and is taken to be on %s", value,
			   mount);
	if (known > 0)
		return mount;
	if (!known)
		failure_set(&resolver->failure, FAILURE_BAD_PATH,
			    "%s is on no filesystem of the recording: give a mount point from "
			    "`iolens --from %s mounts`",
			    value, resolver->invocation->source->from);
	free(mount);
	return NULL;
}

static cJSON *meaning_in_recording(struct resolver *resolver, const char *value)
{
	cJSON *meaning = recorded_device_meaning(resolver->mounts, value);
	char *mount = meaning ? NULL : look_up_in_recording(resolver, value);

	if (mount)
		meaning = meaning_of_mount(mount);
	free(mount);
	return meaning;
}

/* As path_meaning() gives it. */
static cJSON *look_up(struct resolver *resolver, const char *value)
{
	const struct invocation *invocation = resolver->invocation;
	int known = daemon_knows_mount(resolver, value);

	if (known)
		return known > 0 ? meaning_of_mount(value) : NULL;
	if (!resolver->mounts)
		resolver->mounts =
			connection_call(invocation->connection, "mounts", NULL, &resolver->failure);
	if (!resolver->mounts)
		return NULL;
	if (invocation->source->from)
		return meaning_in_recording(resolver, value);

	cJSON *meaning =
		path_meaning(resolver->mounts, value, invocation->timeout_ms, &resolver->failure);

	/* A star that matches no mount point may have been part of a name. */
	if (!meaning && resolver->failure.code == FAILURE_BAD_PATH && pattern_has_wildcard(value))
		return meaning_of_mount(value);
	return meaning;
}

/* NULL on failure. */
static const cJSON *meaning_of(struct resolver *resolver, const char *path)
{
	cJSON *widened = resolver->invocation->source->widened;

	if (resolver->failure.code == FAILURE_TIMEOUT)
		return NULL;
	if (!resolver->resolved)
		resolver->resolved = cJSON_CreateObject();
	if (json_field(resolver->resolved, path))
		return json_field(resolver->resolved, path);

	cJSON *meaning = look_up(resolver, path);

	if (!meaning)
		return NULL;
	cJSON_AddItemToObject(resolver->resolved, path, meaning);

	const char *mount = cJSON_GetStringValue(json_field(meaning, "mount")->child);

	if (!json_field(meaning, "device") && !text_equal(mount, path) &&
	    !json_field(widened, path))
		cJSON_AddStringToObject(widened, path, mount);
	return meaning;
}

static bool is_of_layer(const cJSON *params, const char *layer)
{
	const char *metric = json_text(params, "metric");

	return metric && !strncmp(metric, layer, strlen(layer)) && metric[strlen(layer)] == '.';
}

static void add_pattern(cJSON *filters, const char *label, const char *pattern)
{
	cJSON *list = cJSON_GetObjectItemCaseSensitive(filters, label);

	cJSON_AddItemToArray(list ? list : cJSON_AddArrayToObject(filters, label),
			     cJSON_CreateString(pattern));
}

/* Adds what a path stands for in this request, to filters that had it. */
static int add_meaning(struct resolver *resolver, const cJSON *params, cJSON *filters,
		       const char *path)
{
	const cJSON *meaning = meaning_of(resolver, path), *mount;
	const char *disk = json_text(meaning, "disk");
	bool of_volumes = is_of_layer(params, "volume");

	if (!meaning)
		return -1;
	resolver->changed |=
		!text_equal(cJSON_GetStringValue(json_field(meaning, "mount")->child), path);
	if (json_field(meaning, "device") && of_volumes && !disk)
		add_pattern(filters, "volume", json_text(meaning, "device"));
	else if (disk && (of_volumes || is_of_layer(params, "block")))
		add_pattern(filters, "disk", disk);
	else if (json_field(meaning, "mount")->child)
		cJSON_ArrayForEach (mount, json_field(meaning, "mount"))
			add_pattern(filters, "mount", mount->valuestring);
	else
		return failure_set(
			&resolver->failure, RPC_NOT_MOUNTED,
			"no filesystem is mounted from %s: `iolens %s%s` shows its requests", path,
			disk ? "block disk=" : "query volume.latency volume=",
			disk ? disk : json_text(meaning, "device"));
	return 0;
}

static int resolve_filters(struct resolver *resolver, cJSON *params, const char *name)
{
	cJSON *given = cJSON_GetObjectItemCaseSensitive(params, name);
	const cJSON *value;
	int status = 0;

	if (!json_field(given, "mount"))
		return 0;
	cJSON *filters = cJSON_Duplicate(given, true);

	while (json_field(filters, "mount")->child)
		cJSON_DeleteItemFromArray(cJSON_GetObjectItemCaseSensitive(filters, "mount"), 0);
	cJSON_ArrayForEach (value, json_field(given, "mount"))
		if (!status)
			status = add_meaning(resolver, params, filters, value->valuestring);
	if (!json_field(filters, "mount")->child)
		cJSON_DeleteItemFromObjectCaseSensitive(filters, "mount");
	/* Two labels must both match, where two paths mean either. */
	else if (!status && text_equal(name, "where") && json_field(filters, "disk") &&
		 !json_field(given, "disk") && !is_of_layer(params, "volume"))
		status = failure_set(&resolver->failure, FAILURE_USAGE,
				     "give disks or filesystems, not both");
	if (status)
		cJSON_Delete(filters);
	else
		cJSON_ReplaceItemInObjectCaseSensitive(params, name, filters);
	return status;
}

static void resolve_params(struct resolver *resolver, cJSON *params, struct failure *failure)
{
	if (resolve_filters(resolver, params, "where") || resolve_filters(resolver, params, "not"))
		failure_set(failure, resolver->failure.code, "%s", resolver->failure.message);
}

static void resolver_clear(struct resolver *resolver)
{
	cJSON_Delete(resolver->mounts);
	cJSON_Delete(resolver->resolved);
	failure_clear(&resolver->failure);
}

/* The daemon refuses a lone path that is no mount point, but may pass over others in silence. */
static bool may_hold_a_path(const struct request *request)
{
	const cJSON *wanted = json_field(json_field(request->params, "where"), "mount");
	/* A path with a star in it reads as a wildcard that matches nothing. */
	bool lists_nothing = text_equal(request->method, "mounts") &&
			     !cJSON_GetArraySize(json_field(request->result, "filesystems"));

	return request->failure.code == RPC_NOT_MOUNTED || lists_nothing ||
	       json_field(json_field(request->params, "not"), "mount") ||
	       cJSON_GetArraySize(wanted) > 1 ||
	       (wanted && wanted->child && wanted->child->valuestring[0] != '/');
}

/* All go to one place, since an fsid means something else in another. */
static int ask_source(struct invocation *invocation, struct time_span span,
		      struct request *requests, size_t count)
{
	struct source *source = invocation->source;

	invocation->connection = source_choose(source, span);

	int status = connection_batch(invocation->connection, requests, count);

	if (!status || source->from || invocation->connection == source->daemon)
		return status;
	source_give_up_archive(source, requests->failure.message);
	invocation->connection = source->daemon;
	return connection_batch(invocation->connection, requests, count);
}

/* Scripts and JSON have their own ways to tell, and the summary of `why` does. */
static void warn_of_unseen(const struct invocation *invocation, const struct request *request)
{
	if (!invocation->command->for_scripts && !invocation->json &&
	    !text_equal(request->method, "why"))
		caveats_of_unseen(invocation->source->caveats, request->result);
}

/* Mount points, the usual case, cost one round trip and no process. */
int ask_batch(struct invocation *invocation, struct request *requests, size_t count)
{
	struct resolver resolver = { invocation, .span = requests_span(requests, count) };
	int status = ask_source(invocation, resolver.span, requests, count);

	if (status)
		return status;
	struct failure *failures = xcalloc(count, sizeof(*failures));
	bool has_path = false;

	for (size_t i = 0; i < count; i++)
		has_path = has_path || may_hold_a_path(&requests[i]);
	/* In all of them, so that their answers are about the same filesystems. */
	for (size_t i = 0; has_path && i < count; i++)
		resolve_params(&resolver, requests[i].params, &failures[i]);
	if (resolver.changed)
		status = connection_batch(invocation->connection, requests, count);
	for (size_t i = 0; i < count; i++) {
		warn_of_unseen(invocation, &requests[i]);
		if (!failures[i].code)
			continue;
		cJSON_Delete(requests[i].result);
		requests[i].result = NULL;
		failure_clear(&requests[i].failure);
		requests[i].failure = failures[i];
	}
	free(failures);
	resolver_clear(&resolver);
	return status;
}

int ask(struct invocation *invocation, const char *method, cJSON *params, cJSON **result)
{
	struct request request = { .method = method, .params = params };

	ask_batch(invocation, &request, 1);
	int status = request.result ? 0 : invocation_fail(invocation, &request.failure);

	*result = request.result;
	request.result = NULL;
	requests_clear(&request, 1);
	return status;
}
