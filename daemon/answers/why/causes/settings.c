/* SPDX-License-Identifier: MIT */
#include "daemon/answers/why/causes/settings.h"

#include <string.h>

#include "daemon/answers/why/evidence.h"
#include "proto/label.h"

#define DEVICES_FOLDER "/sys/block/"

const char *setting_name(struct setting setting)
{
	const char *slash = strrchr(setting.file, '/');

	return slash ? slash + 1 : setting.file;
}

bool setting_next(struct finding *finding, const char *name, size_t *at, struct setting *setting)
{
	const struct breakdown *all =
		evidence(finding, (struct question){ .metric = &host_settings_metric,
						     of_everyone,
						     DURING,
						     { "cgroup", "file", "value" } });

	while (*at < all->count) {
		const struct breakdown_row *row = &all->rows[(*at)++];

		*setting = (struct setting){ row->labels[0], row->labels[1], row->labels[2] };
		if (row->now.max && !strcmp(setting_name(*setting), name))
			return true;
	}
	return false;
}

struct setting setting_of_cgroup(struct finding *finding, const char *cgroup, const char *name)
{
	struct setting setting;

	for (size_t at = 0; setting_next(finding, name, &at, &setting);)
		if (!strcmp(setting.cgroup, cgroup))
			return setting;
	return (struct setting){ cgroup, name, NULL };
}

static bool begins_with(const char *text, const char *word, char after)
{
	size_t length = strlen(word);

	return length && !strncmp(text, word, length) && text[length] == after;
}

bool setting_is_of_its_devices(const struct finding *finding, struct setting setting)
{
	const struct filesystem *fs = finding_filesystem(finding);
	bool by_path = !strncmp(setting.file, DEVICES_FOLDER, strlen(DEVICES_FOLDER));
	const char *device = by_path ? setting.file + strlen(DEVICES_FOLDER) : setting.value;

	if (!by_path && (!finding->disks.length || !strchr(device, ':') ||
			 (fs && begins_with(device, fs->devnum, ' '))))
		return true;
	BUFFER_FOR_EACH (const struct disk_use, use, &finding->disks) {
		if (by_path ? begins_with(device, use->disk.name, '/')
			    : begins_with(device, use->disk.devnum, ' '))
			return true;
		for (size_t i = 0; by_path && i < use->via_count; i++)
			if (begins_with(device, use->via[i], '/'))
				return true;
	}
	return false;
}

void note_setting(struct finding *finding, struct setting setting)
{
	struct verdict *verdict = &finding->verdict;

	for (size_t i = 0; i < verdict->setting_count; i++)
		if (!strcmp(verdict->settings[i].file, setting.file) &&
		    same_text(verdict->settings[i].value, setting.value))
			return;
	if (verdict->setting_count < MAX_SETTINGS)
		verdict->settings[verdict->setting_count++] = setting;
}

size_t note_settings_named(struct finding *finding, const char *name)
{
	struct setting setting;
	size_t count = 0;

	for (size_t at = 0; setting_next(finding, name, &at, &setting);) {
		if (setting_is_of_its_devices(finding, setting)) {
			note_setting(finding, setting);
			count++;
		}
	}
	return count;
}
