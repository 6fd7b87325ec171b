// SPDX-License-Identifier: MIT
#include "daemon/recording/derived.h"

#include <string.h>
#include <sys/param.h>

#include "proto/kubelet.h"

#define FULL_ID_LENGTH 64

/* One directory of a path. */
struct component {
	const char *text;
	size_t length;
};

static bool next_component(const char **path, struct component *component)
{
	component->text = *path + strspn(*path, "/");
	component->length = strcspn(component->text, "/");
	*path = component->text + component->length;
	return component->length;
}

static bool ends_with(struct component component, const char *suffix)
{
	size_t length = strlen(suffix);

	return component.length > length &&
	       memcmp(component.text + component.length - length, suffix, length) == 0;
}

static bool cut_suffix(struct component *component, const char *suffix)
{
	if (!ends_with(*component, suffix))
		return false;
	component->length -= strlen(suffix);
	return true;
}

/* Takes the run of these characters off the end, and returns it. */
static struct component cut_run(struct component *component, const char *characters)
{
	size_t whole = component->length;

	while (component->length && strchr(characters, component->text[component->length - 1]))
		component->length--;
	return (struct component){ component->text + component->length, whole - component->length };
}

static char *copy_out(struct component component, struct label_buffer *buffer)
{
	size_t length = MIN(component.length, sizeof(buffer->text) - 1);

	memcpy(buffer->text, component.text, length);
	buffer->text[length] = '\0';
	return buffer->text;
}

/* The outermost, as systemd has it: a unit inside a container must not pass for the host's. */
const char *cgroup_unit(const char *cgroup, struct label_buffer *buffer)
{
	static const char *const suffixes[] = { ".service", ".scope", ".socket",
						".mount",   ".swap",  NULL };
	struct component component;

	do
		if (!next_component(&cgroup, &component))
			return "";
	while (ends_with(component, ".slice"));
	/* systemd puts an underscore before a name that could clash with the kernel's files. */
	if (*component.text == '_')
		component = (struct component){ component.text + 1, component.length - 1 };
	for (const char *const *suffix = suffixes; *suffix; suffix++)
		if (ends_with(component, *suffix))
			return copy_out(component, buffer);
	return "";
}

/* podUID, kubepods-burstable-podUID.slice, or Podman's machine-libpod_pod_ID.slice. */
static struct component pod_in(struct component component)
{
	const char *colon = memchr(component.text, ':', component.length);

	if (colon)
		component.length = colon - component.text;
	cut_suffix(&component, ".slice");

	const char *end = component.text + component.length;
	const char *pod = component.text;

	while ((pod = memmem(pod, end - pod, "pod", 3))) {
		struct component rest = { pod + 3, end - pod - 3 };
		bool starts_word = pod == component.text || pod[-1] == '-' || pod[-1] == '_';
		struct component id = cut_run(&rest, HEX_DIGITS "-_");

		pod += 3;
		if (!starts_word || rest.length)
			continue;
		if (id.length == POD_UID_LENGTH || id.length == STATIC_POD_UID_LENGTH)
			return id;
		if (id.length == 1 + FULL_ID_LENGTH)
			return (struct component){ id.text + 1, SHORT_ID_LENGTH };
	}
	return (struct component){ "", 0 };
}

/* ID, or RUNTIME-ID with or without .scope, or SLICE:RUNTIME:ID, or lxc.payload.NAME. */
static struct component container_in(struct component component)
{
	static const char lxc[] = "lxc.payload.";

	if (strncmp(component.text, lxc, strlen(lxc)) == 0)
		return (struct component){ component.text + strlen(lxc),
					   component.length - strlen(lxc) };
	cut_suffix(&component, ".scope");

	struct component id = cut_run(&component, HEX_DIGITS);
	bool stands_apart =
		!component.length || ends_with(component, "-") || ends_with(component, ":");

	/* conmon watches a container from outside it. */
	if (id.length != FULL_ID_LENGTH || !stands_apart || ends_with(component, "-conmon-"))
		return (struct component){ "", 0 };
	return (struct component){ id.text, SHORT_ID_LENGTH };
}

/* A cluster may itself run in a container, and its own pods and containers say more. */
static char *innermost(const char *cgroup, struct component (*find)(struct component),
		       struct label_buffer *buffer)
{
	struct component found = { "", 0 };

	for (struct component component; next_component(&cgroup, &component);) {
		struct component candidate = find(component);

		if (candidate.length)
			found = candidate;
	}
	return copy_out(found, buffer);
}

const char *cgroup_pod(const char *cgroup, struct label_buffer *buffer)
{
	char *uid = innermost(cgroup, pod_in, buffer);

	/* In a slice's name a dash means nesting, so the kubelet writes underscores. */
	for (char *underscore = uid; (underscore = strchr(underscore, '_'));)
		*underscore = '-';
	return uid;
}

const char *cgroup_container(const char *cgroup, struct label_buffer *buffer)
{
	return innermost(cgroup, container_in, buffer);
}
