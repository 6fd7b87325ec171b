// SPDX-License-Identifier: MIT
#include "daemon/archive/replay/replay.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/archive/replay/loading.h"
#include "proto/memory.h"

#define HOUR_NS (3600 * (int64_t)NS_PER_SECOND)
#define LONGEST_IN_DETAIL_NS (48 * HOUR_NS)
#define HISTORY_NS (27 * HOUR_NS)
#define HISTORY_FILE_BYTES (24 << 20)
#define MEMORY_LIMIT (1ULL << 30)
/* The most that a parsed record costs for each byte of its text. */
#define TREE_FACTOR 50

static bool is_too_much(const struct loading *loading)
{
	return loading->bytes + series_table_bytes(&loading->recording->store->series) >
	       MEMORY_LIMIT;
}

static size_t subject_count(const struct read_run *run)
{
	size_t count = 0;

	for (enum subject_kind kind = 0; kind < ABOUT_COUNT; kind++)
		count += BUFFER_COUNT(&run->subjects[kind], struct subject);
	return count;
}

/* A UID means the same pod in every run. */
static void read_pod(struct loading *loading, cJSON *record, size_t bytes)
{
	struct pods *pods = &loading->recording->pods;
	struct pod pod = { 0 };

	members_take(record, pod_members, &pod, (struct member_reading){ 0 });
	if (is_pod_uid(pod.uid)) {
		loading->bytes += pod_by_uid(pods, pod.uid) ? 0 : 2 * (sizeof(pod) + bytes);
		pods_note(pods, pod.uid, pod.namespace, pod.name, 0);
	}
	free(pod.namespace);
	free(pod.name);
	cJSON_Delete(record);
}

static void read_state(struct frame *frame, void *context)
{
	struct loading *loading = context;
	struct read_run *run = read_run_of(loading, frame->head.instance);
	const char *line = frame->lines;
	cJSON *record;

	if (!run || strcmp(frame->head.kind, "state") != 0)
		return;
	for (; !is_too_much(loading) && (record = frame_next_record(frame)); line = frame->lines) {
		size_t before = subject_count(run);

		if (same_text(json_text(record, "kind"), "pod"))
			read_pod(loading, record, frame->lines - line);
		else
			run_add_subject(run, record, frame->head.clock_ns);
		loading->bytes +=
			(subject_count(run) - before) * (frame->lines - line) * TREE_FACTOR;
	}
}

static bool read_step(struct loading *loading, struct read_run *run, const cJSON *record)
{
	struct store *store = loading->recording->store;
	uint64_t resolution = whole_number(json_field(record, "resolution"));
	struct read_step read = { 0 };

	while (read.level + 1 < LEVEL_COUNT && store->levels[read.level].resolution < resolution)
		read.level++;
	if (!step_take(loading, run, record, &read.step))
		return false;
	if (read.step.start == read.step.end || read.step.start_ns == read.step.end_ns ||
	    (int64_t)read.step.start_ns < run_period(run->run).start_ns) {
		step_release(store, &read.step);
		return false;
	}
	*BUFFER_PUSH(&run->steps, struct read_step) = read;
	loading->bytes += LEVEL_COUNT * sizeof(read);
	return true;
}

static void read_records(struct frame *frame, void *context)
{
	struct loading *loading = context;
	struct read_run *run = read_run_of(loading, frame->head.instance);
	struct period own = { frame->head.start_ns, frame->head.end_ns };
	cJSON *record;

	if (!run || strcmp(frame->head.kind, "records") != 0 || !is_wanted(loading, run, own))
		return;
	/* A recorder has written it since the source was opened. */
	if (!period_is_empty(own) && own.end_ns > run->run->own.end_ns)
		return;
	loading->frames++;
	/* Without its state, nothing says what a step's numbers are of, or how complete they are.
	 */
	if (!subject_of(run, ABOUT_RUN) || !subject_of(run, ABOUT_COVERAGE)) {
		run->damaged = true;
		return;
	}

	/* Of the last frames, only how things stood is wanted, unless the period holds them. */
	bool with_steps = own.start_ns + run->run->shift_ns <= loading->replay->period.end_ns;

	while (!is_too_much(loading) && (record = frame_next_record(frame))) {
		const char *kind = json_text(record, "kind");
		enum usage_of of = word_index(usage_of_words, kind, USAGE_OF_COUNT);
		bool sound = true;

		if (same_text(kind, "present")) {
			run_add_subject(run, record, frame->head.clock_ns);
			continue;
		}
		if (same_text(kind, "step"))
			sound = !with_steps || read_step(loading, run, record);
		else if (same_text(kind, "totals") && !run->totals.segments.totals)
			sound = step_take(loading, run, record, &run->totals);
		else if (with_steps && of < USAGE_OF_COUNT)
			usage_take(loading, run, of, record);
		else if (with_steps || same_text(kind, "stuck"))
			calls_take(loading, run, record, frame->head.clock_ns);
		if (!sound)
			frame->damage = "a step in it makes no sense";
		cJSON_Delete(record);
	}
}

static void read_files(struct loading *loading, frame_visitor *visit)
{
	struct source *source = loading->source;
	size_t last_file = SIZE_MAX;
	bool damaged = false;

	BUFFER_FOR_EACH (const struct choice, choice, &loading->chosen) {
		const struct holding *holding = choice->holding;
		struct read_run *run = choice->run;

		if (is_too_much(loading))
			continue;
		if (holding->file != last_file)
			damaged = source_read(source, holding->file, visit, loading);
		last_file = holding->file;
		run->damaged |= damaged;
		if (loading->replay->rolled_up)
			steps_roll_up(loading->recording->store, &run->steps);
	}
}

static void take_settings(struct loading *loading, const struct read_run *run, const cJSON *record)
{
	struct recording *recording = loading->recording;
	struct member_reading reading = reading_of(loading, run);
	struct status *status = &recording->status;

	members_take(record, origin_members, &recording->origin, reading);
	memcpy(recording->origin.instance, run->run->instance, sizeof(run->run->instance));
	store_set_budget(recording->store, whole_number(json_field(record, "history_budget")));
	members_take(record, settings_members, status, reading);
	for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
		members_take(json_field(json_field(record, "collectors"), collector_names[id]),
			     collector_members, &status->collectors[id], reading);
	for (enum fs_type type = 0; type < FS_TYPE_COUNT; type++) {
		const cJSON *family =
			json_field(json_field(record, "families"), fs_type_names[type]);

		members_take(family, fs_type_members, &status->fs_types[type], reading);
		for (enum fs_op op = 0; op < OP_COUNT; op++)
			status->fs_types[type].ops[op] = coverage_take(
				loading, json_field(json_field(family, "ops"), fs_op_names[op]));
	}
}

static void take_present(struct loading *loading, const struct read_run *run, const cJSON *record)
{
	struct recording *recording = loading->recording;
	struct stuck_list *stuck = &recording->stuck_calls;
	int64_t first_ns = whole_ns(json_field(record, "first_truncated_ns"));
	const cJSON *item;

	if (first_ns && !stuck->first_truncated_ns)
		stuck->first_truncated_ns = first_ns + run->run->shift_ns;
	if (first_ns)
		stuck->last_truncated_ns =
			whole_ns(json_field(record, "last_truncated_ns")) + run->run->shift_ns;
	if (!run->is_last)
		return;
	stuck->truncated = cJSON_IsTrue(json_field(record, "stuck_truncated"));
	members_take(record, cost_members, &recording->status.cost, reading_of(loading, run));
	cJSON_ArrayForEach (item, json_field(record, "lost")) {
		struct loss loss = { 0 };

		members_take(item, loss_members, &loss, reading_of(loading, run));
		if (loss.source && loss.reason)
			losses_add(&recording->losses, loss.source, loss.reason, loss.count);
	}
}

/* The thresholds and such are those of the last run in the period, which is what is asked about. */
static void take_runs(struct loading *loading)
{
	struct origin *origin = &loading->recording->origin;
	int64_t start_ns = loading->replay->period.start_ns;
	bool has_settings = false;

	BUFFER_FOR_EACH (struct read_run, run, &loading->runs) {
		const struct subject *subject = subject_of(run, ABOUT_RUN);
		const struct subject *present = subject_of(run, ABOUT_PRESENT);
		struct origin own = { 0 };

		if (present)
			take_present(loading, run, present->record);
		if (!subject)
			continue;
		members_take(subject->record, origin_members, &own, reading_of(loading, run));
		run->started_ns = (int64_t)own.start_ns;
		if (!run->run->host) {
			run->run->host = xstrdup(own.host);
			run->run->kernel = xstrdup(own.kernel);
		}
		if (has_settings && run_period(run->run).start_ns > loading->replay->period.end_ns)
			continue;
		take_settings(loading, run, subject->record);
		/* The first step is the time that the programs took to load. */
		if (!has_settings && (run->run == (struct run *)loading->source->runs.data ||
				      run->started_ns < start_ns))
			start_ns = run->started_ns;
		has_settings = true;
	}
	origin->start_ns = start_ns;
	if (!loading->recording->status.mount_events)
		loading->recording->status.mount_events = "";
}

static void finish_loading(struct loading *loading)
{
	struct store *store = loading->recording->store;

	BUFFER_FOR_EACH (struct read_run, run, &loading->runs) {
		run_release_subjects(run);
		for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++)
			buffer_release(&run->states[id]);
		step_release(store, &run->totals);
		buffer_release(&run->steps);
		buffer_release(&run->fsids);
		buffer_release(&run->held);
	}
	buffer_release(&loading->chosen);
	buffer_release(&loading->runs);
	series_table_sweep(&store->series, UINT64_MAX);
}

static struct period within(const struct source *source, struct period period)
{
	struct period all = source->period;

	return (struct period){ MIN(MAX(period.start_ns, all.start_ns), all.end_ns),
				MAX(MIN(period.end_ns, all.end_ns), all.start_ns) };
}

/* One file is read through in any case, so it is read once. */
static struct period to_load(const struct source *source, struct period period)
{
	bool is_short = source->period.end_ns - source->period.start_ns <= LONGEST_IN_DETAIL_NS;

	return source->folder < 0 && is_short ? source->period : within(source, period);
}

struct replay *replay_load(struct source *source, struct period period, bool every_call,
			   char **problem)
{
	struct replay *replay = xcalloc(1, sizeof(*replay));
	struct loading loading = { source, replay, .recording = recording_new(0, 0) };

	replay->recording = loading.recording;
	replay->period = period = to_load(source, period);
	replay->rolled_up = period.end_ns - period.start_ns > LONGEST_IN_DETAIL_NS;
	BUFFER_FOR_EACH (struct run, run, &source->runs)
		*BUFFER_PUSH(&loading.runs, struct read_run) = (struct read_run){
			run, .is_last = (char *)(run + 1) == source->runs.data + source->runs.length
		};
	holdings_choose(&loading, replay->rolled_up && !every_call);
	read_files(&loading, read_state);
	catalogue_build(&loading);
	filesystems_build(&loading);
	read_files(&loading, read_records);

	bool too_much = is_too_much(&loading);

	take_runs(&loading);
	calls_build(&loading);
	usage_build(&loading);
	steps_lay_out(&loading);
	coverage_build(&loading);
	finish_loading(&loading);
	if (!too_much)
		return replay;
	*problem = xasprintf("that much of %s would take more than 1 GiB of memory; ask about a "
			     "shorter span",
			     source->path);
	replay_free(replay);
	return NULL;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;

	struct store *store = replay->recording->store;

	for (size_t level = 0; level < LEVEL_COUNT; level++)
		store->levels[level].count = 0;
	BUFFER_FOR_EACH (struct read_step, read, &replay->steps)
		step_release(store, &read->step);
	recording_free(replay->recording);
	BUFFER_FOR_EACH (void *, block, &replay->blocks)
		free(*block);
	buffer_release(&replay->blocks);
	buffer_release(&replay->catalogue);
	buffer_release(&replay->steps);
	buffer_release(&replay->gaps);
	free(replay);
}

static uint64_t bytes_during(const struct source *source, struct period period)
{
	const struct source_file *files = BUFFER_ITEMS(&source->files, struct source_file);
	uint64_t bytes = 0;

	BUFFER_FOR_EACH (const struct holding, holding, &source->holdings) {
		const struct run *run = source_run(source, holding->instance);

		if (run && !holding->hourly &&
		    periods_overlap(period_shifted(holding->own, run->shift_ns), period))
			bytes += files[holding->file].bytes;
	}
	return bytes;
}

struct period replay_with_history(const struct source *source, struct period period)
{
	period = within(source, period);

	int64_t spare_ns = LONGEST_IN_DETAIL_NS - (period.end_ns - period.start_ns);
	int64_t reach_ns = MAX(MIN(HISTORY_NS, spare_ns), 0);

	while (reach_ns > HOUR_NS &&
	       bytes_during(source, (struct period){ period.start_ns - reach_ns,
						     period.start_ns }) > HISTORY_FILE_BYTES)
		reach_ns -= HOUR_NS;
	period.start_ns -= reach_ns;
	return period;
}

bool replay_serves(const struct replay *replay, const struct source *source, struct period period)
{
	period = within(source, period);
	return period.start_ns >= replay->period.start_ns &&
	       period.end_ns <= replay->period.end_ns &&
	       (!replay->rolled_up || period.end_ns - period.start_ns > LONGEST_IN_DETAIL_NS);
}
