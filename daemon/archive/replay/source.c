// SPDX-License-Identifier: MIT
#include "daemon/archive/replay/source.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/archive/replay/loading.h"
#include "daemon/archive/writer.h"
#include "proto/memory.h"

#define MOST_DAMAGE 100
#define MOST_HELD_FILES 32
#define MOST_RUNS 10000
/* So that a pipe with a recording's name stalls nothing. */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

static struct source_file *file_at(const struct source *source, size_t index)
{
	return &BUFFER_ITEMS(&source->files, struct source_file)[index];
}

struct run *source_run(const struct source *source, const char *instance)
{
	BUFFER_FOR_EACH (struct run, run, &source->runs)
		if (strcmp(run->instance, instance) == 0)
			return run;
	return NULL;
}

static void note_damage(struct source *source, struct damage damage)
{
	BUFFER_FOR_EACH (const struct damage, known, &source->damage)
		if (known->file == damage.file && known->offset == damage.offset)
			return;
	if (BUFFER_COUNT(&source->damage, struct damage) < MOST_DAMAGE)
		*BUFFER_PUSH(&source->damage, struct damage) = damage;
}

bool source_read(struct source *source, size_t index, frame_visitor *visit, void *context)
{
	const struct source_file *file = file_at(source, index);
	int fd = file->fd >= 0 ? file->fd : openat(source->folder, file->name, OPEN_FLAGS);
	struct frame frame = { .bytes = 1 };
	enum frame_outcome outcome;
	bool damaged = false;

	/* The recorder deletes files that others have made needless. */
	if (fd < 0 && errno == ENOENT)
		return false;
	if (fd < 0) {
		note_damage(source,
			    (struct damage){ file->name,
					     errno == EACCES ? "permission to read it was denied"
							     : "it cannot be opened",
					     0, file->bytes });
		return true;
	}

	struct frame_reader *reader = frame_reader_new(fd);

	while (frame.bytes && (outcome = frame_next(reader, &frame)) != FRAME_NO_MORE) {
		if (outcome == FRAME_SOUND)
			visit(&frame, context);
		if (outcome == FRAME_NEWER) {
			source->newer_version = frame.version;
			frame.damage = "it is in a newer format";
		}
		if (frame.damage)
			note_damage(source, (struct damage){ file->name, frame.damage, frame.offset,
							     frame.bytes });
		damaged |= frame.damage != NULL;
	}
	frame_reader_free(reader);
	if (fd != file->fd)
		close(fd);
	return damaged;
}

struct indexing {
	struct source *source;
	size_t file;
	size_t first_holding;
	bool trusts_reach;
};

static void widen(struct period *period, struct period other)
{
	period->start_ns = MIN(period->start_ns, other.start_ns);
	period->end_ns = MAX(period->end_ns, other.end_ns);
}

static struct holding *holding_for(const struct indexing *indexing, const char *instance,
				   struct period own)
{
	struct buffer *holdings = &indexing->source->holdings;
	struct holding *all = BUFFER_ITEMS(holdings, struct holding);

	for (size_t i = indexing->first_holding; i < BUFFER_COUNT(holdings, struct holding); i++)
		if (all[i].file == indexing->file && strcmp(all[i].instance, instance) == 0)
			return &all[i];

	struct holding *holding = BUFFER_PUSH(holdings, struct holding);

	*holding = (struct holding){ indexing->file, .own = own, .exact = true };
	memcpy(holding->instance, instance, sizeof(holding->instance));
	return holding;
}

static void index_frame(struct frame *frame, void *context)
{
	struct indexing *indexing = context;
	struct source *source = indexing->source;
	const struct frame_head *head = &frame->head;
	struct period own = { head->start_ns, head->end_ns };
	struct run *run = source_run(source, head->instance);
	uint64_t sequence = file_at(source, indexing->file)->sequence;

	if (head->capture_end_ns && period_is_empty(own))
		own = (struct period){ head->capture_end_ns, head->capture_end_ns };
	own.end_ns = MAX(own.end_ns, head->capture_end_ns);
	if (!run && BUFFER_COUNT(&source->runs, struct run) == MOST_RUNS)
		return;
	if (!run) {
		run = BUFFER_PUSH(&source->runs, struct run);
		*run = (struct run){ .own = own, .sequence = sequence, .clock_ns = -1 };
		memcpy(run->instance, head->instance, sizeof(run->instance));
		memcpy(run->boot, head->boot, sizeof(run->boot));
	}
	widen(&run->own, own);
	run->sequence = MIN(run->sequence, sequence);
	if (head->clock_ns > run->clock_ns) {
		run->clock_ns = head->clock_ns;
		run->offset_ns = head->offset_ns;
	}
	source->redacted |= head->redacted;
	source->anonymized |= head->anonymized;

	struct holding *holding = holding_for(indexing, head->instance, own);

	widen(&holding->own, own);
	holding->hourly = head->hourly;
	if (indexing->trusts_reach && head->reach_ns && !frame->offset) {
		holding->own.end_ns = MAX(own.end_ns, head->reach_ns);
		holding->exact = false;
		frame->bytes = 0;
	}
}

static void add_file(struct source *source, struct source_file file)
{
	struct indexing indexing = { source, BUFFER_COUNT(&source->files, struct source_file),
				     BUFFER_COUNT(&source->holdings, struct holding),
				     .trusts_reach = file.fd < 0 };

	*BUFFER_PUSH(&source->files, struct source_file) = file;
	source_read(source, indexing.file, index_frame, &indexing);
}

/*
 * Only the files in which a run may end are read through. The latest stay open, since a recorder
 * soon deletes some of them.
 */
static void find_ends(struct source *source)
{
	size_t held = 0;

	for (size_t i = BUFFER_COUNT(&source->holdings, struct holding); i--;) {
		struct holding *holding = &BUFFER_ITEMS(&source->holdings, struct holding)[i];
		struct indexing indexing = { source, holding->file, i, false };
		struct source_file *file = file_at(source, holding->file);

		if (holding->exact ||
		    holding->own.end_ns < source_run(source, holding->instance)->own.end_ns)
			continue;
		holding->own.end_ns = holding->own.start_ns;
		holding->exact = true;
		if (file->fd < 0 && held++ < MOST_HELD_FILES)
			file->fd = openat(source->folder, file->name, OPEN_FLAGS);
		source_read(source, indexing.file, index_frame, &indexing);
	}
}

static void add_entry(struct source *source, const char *name)
{
	size_t length = strlen(name), suffix = strlen(ARCHIVE_SUFFIX);
	struct stat status;

	if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return;
	if (length <= suffix || strcmp(name + length - suffix, ARCHIVE_SUFFIX) != 0 ||
	    fstatat(source->folder, name, &status, 0) || !S_ISREG(status.st_mode))
		*BUFFER_PUSH(&source->strangers, char *) = label_from_name(name);
	else
		add_file(source, (struct source_file){ xstrdup(name), -1, status.st_size,
						       strtoull(name, NULL, 10) });
}

static void add_folder(struct source *source)
{
	struct dirent **entries = NULL;
	int count = scandirat(source->folder, ".", &entries, NULL, versionsort);

	for (int i = 0; i < count; i++) {
		add_entry(source, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	find_ends(source);
}

static char *why_empty(const struct source *source)
{
	const struct damage *damage =
		source->damage.length ? BUFFER_ITEMS(&source->damage, struct damage) : NULL;

	if (source->newer_version)
		return xasprintf(
			"%s is in version %llu of the format, and this iolens reads version "
			"%d; use a newer iolens",
			source->path, (unsigned long long)source->newer_version, FORMAT_VERSION);
	if (source->folder >= 0 && damage)
		return xasprintf("%s holds no recording that can be read: as for %s, %s",
				 source->path, damage->file, damage->reason);
	if (source->folder >= 0)
		return xasprintf("%s holds no recording: `iolens record` makes files named "
				 "*" ARCHIVE_SUFFIX ", and %s",
				 source->path,
				 source->files.length ? "those here are empty" : "none is here");
	if (!file_at(source, 0)->bytes)
		return xasprintf("%s is empty", source->path);
	return xasprintf(
		"%s is not a recording of iolens, or none of it is sound: at its start, %s",
		source->path, damage ? damage->reason : "it has no frame of a known kind");
}

static struct source *make_source(int fd, const char *name, bool may_be_empty, char **problem)
{
	struct source *source = xcalloc(1, sizeof(*source));
	struct stat status = { 0 };

	fstat(fd, &status);
	source->path = xstrdup(name);
	source->folder = S_ISDIR(status.st_mode) ? fd : -1;
	if (source->folder >= 0) {
		add_folder(source);
	} else if (S_ISREG(status.st_mode)) {
		add_file(source, (struct source_file){ xstrdup(name), fd, status.st_size, 0 });
	} else {
		close(fd);
		*problem = xasprintf("%s is neither a file nor a folder", name);
		source_free(source);
		return NULL;
	}
	source_place_runs(source);
	if (source->runs.length || (may_be_empty && source->folder >= 0))
		return source;
	*problem = why_empty(source);
	source_free(source);
	return NULL;
}

struct source *source_adopt(int fd, const char *name, char **problem)
{
	return make_source(fd, name, false, problem);
}

struct source *source_open(const char *path, bool may_be_empty, char **problem)
{
	int fd = open(path, OPEN_FLAGS);

	if (fd >= 0)
		return make_source(fd, path, may_be_empty, problem);
	*problem = xasprintf("cannot open %s: %s", path, strerror(errno));
	return NULL;
}

void source_set_live(struct source *source, int fd)
{
	size_t count = BUFFER_COUNT(&source->files, struct source_file);
	struct indexing indexing = { source, count - source->has_live, 0, false };

	if (source->has_live)
		close(file_at(source, indexing.file)->fd);
	else
		*BUFFER_PUSH(&source->files, struct source_file) =
			(struct source_file){ .name = xstrdup("the daemon's memory"),
					      .sequence = UINT64_MAX };
	file_at(source, indexing.file)->fd = fd;
	source->has_live = true;
	source_read(source, indexing.file, index_frame, &indexing);
	source_place_runs(source);
}

void source_free(struct source *source)
{
	if (!source)
		return;
	BUFFER_FOR_EACH (struct source_file, file, &source->files) {
		free(file->name);
		if (file->fd >= 0)
			close(file->fd);
	}
	BUFFER_FOR_EACH (struct run, run, &source->runs) {
		free(run->host);
		free(run->kernel);
	}
	BUFFER_FOR_EACH (char *, name, &source->strangers)
		free(*name);
	if (source->folder >= 0)
		close(source->folder);
	known_mounts_release(&source->mounts);
	buffer_release(&source->files);
	buffer_release(&source->holdings);
	buffer_release(&source->runs);
	buffer_release(&source->damage);
	buffer_release(&source->strangers);
	free(source->path);
	free(source);
}
