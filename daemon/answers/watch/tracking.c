// SPDX-License-Identifier: MIT
#include "daemon/answers/watch/tracking.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/answers/why/report.h"
#include "proto/json.h"
#include "proto/memory.h"

/* docs/watching.md gives these in words. */
#define QUIET_NS (15 * NS_PER_SECOND)
#define LONGEST_QUIET_NS (120 * NS_PER_SECOND)
#define REMEMBER_NS (300 * NS_PER_SECOND)
#define RIVAL_NS (9 * NS_PER_SECOND)
#define RIVAL_LEAD 1.5
/* Two answers may put the same end in neighbouring steps. */
#define SAME_END_NS (1500 * NS_PER_MS)

/* How surely a finding of `why` is one that is being followed. */
enum likeness {
	UNLIKE,
	SAME_PLACE,
	SAME_OPERATION,
	SAME_CAUSE_TOO,
	SAME_ID,
};

struct sighting {
	const cJSON *finding;
	const char *summary;
	uint64_t since_ns, until_ns, looked_ns;
	uint32_t collectors; /* see seeing_collectors() */
	bool placed;
};

static bool agree_on(const cJSON *a, const cJSON *b, const char *field)
{
	return same_text(json_text(a, field), json_text(b, field));
}

/* Each of these is a finding, or an entry of its `also`. */
static bool same_place(const cJSON *a, const cJSON *b)
{
	return agree_on(a, b, "fsid") && agree_on(a, b, "disk");
}

static bool lies_on_disk_of(const cJSON *finding, const cJSON *other)
{
	const cJSON *disk;

	cJSON_ArrayForEach (disk, json_field(finding, "disks"))
		if (!json_text(other, "fsid") && agree_on(disk, other, "disk"))
			return true;
	return false;
}

static bool is_at(const cJSON *entry, const cJSON *place, const char *op)
{
	return same_place(entry, place) && same_text(json_text(entry, "op"), op);
}

static bool also_has(const cJSON *finding, const cJSON *place, const char *op)
{
	const cJSON *also;

	cJSON_ArrayForEach (also, json_field(finding, "also"))
		if (is_at(also, place, op))
			return true;
	return false;
}

/* Whether what leads one finding is a part of the other. */
static bool leads_in(const cJSON *finding, const cJSON *other)
{
	const char *op = json_text(finding, "op");

	return is_at(other, finding, op) || also_has(other, finding, op);
}

static bool is_ongoing(const cJSON *finding)
{
	return cJSON_IsTrue(json_field(finding, "ongoing"));
}

static bool is_of_errors(const cJSON *finding)
{
	return same_text(json_text(finding, "cause"), "errors");
}

static enum likeness likeness_of(const struct followed_finding *followed, const cJSON *finding)
{
	const cJSON *known = followed->latest;

	if (agree_on(known, finding, "id"))
		return SAME_ID;
	if (is_of_errors(known) != is_of_errors(finding))
		return UNLIKE;
	if (leads_in(known, finding) || leads_in(finding, known))
		return agree_on(known, finding, "cause") ? SAME_CAUSE_TOO : SAME_OPERATION;
	/* A longer window may tell of the same past in other words. */
	if (!is_ongoing(finding) && (same_place(known, finding) || lies_on_disk_of(known, finding)))
		return SAME_PLACE;
	return same_place(known, finding) && agree_on(known, finding, "root_cause") ? SAME_PLACE
										    : UNLIKE;
}

static void set_text(char **text, const char *value)
{
	free(*text);
	*text = value ? xstrdup(value) : NULL;
}

static void adopt(struct followed_finding *followed, const struct sighting *sighting)
{
	const cJSON *finding = sighting->finding;

	if (!followed->latest || !also_has(finding, finding, followed->op))
		set_text(&followed->op, json_text(finding, "op"));
	cJSON_Delete(followed->latest);
	followed->latest = cJSON_Duplicate(finding, true);
	set_text(&followed->summary, sighting->summary);
	set_text(&followed->rival, NULL);
}

static double share_of(const cJSON *finding, const char *cause)
{
	const cJSON *entry;

	cJSON_ArrayForEach (entry, json_field(finding, "causes"))
		if (same_text(json_text(entry, "cause"), cause))
			return json_number(entry, "share");
	return 0;
}

/* Two causes of about the same weight would take turns for as long as the trouble lasts. */
static bool is_close_run(const cJSON *known, const cJSON *finding)
{
	double lead = share_of(finding, json_text(finding, "cause"));

	return !agree_on(known, finding, "cause") && lead > 0 &&
	       lead < RIVAL_LEAD * share_of(finding, json_text(known, "cause"));
}

/* Returns whether its cause has changed. */
static bool follow_cause(struct followed_finding *followed, const struct sighting *sighting)
{
	const cJSON *known = followed->latest, *finding = sighting->finding;

	if (agree_on(known, finding, "cause") && agree_on(known, finding, "root_cause")) {
		adopt(followed, sighting);
		return false;
	}
	if (!is_ongoing(finding) || is_close_run(known, finding)) {
		set_text(&followed->rival, NULL);
		return false;
	}
	char *rival =
		xasprintf("%s %s", json_text(finding, "cause"), json_text(finding, "root_cause"));

	if (!same_text(followed->rival, rival)) {
		set_text(&followed->rival, rival);
		followed->rival_ns = sighting->looked_ns;
	}
	free(rival);
	if (sighting->looked_ns - followed->rival_ns < RIVAL_NS)
		return false;
	adopt(followed, sighting);
	followed->changes++;
	return true;
}

static void note_seen(struct followed_finding *followed, const struct sighting *sighting)
{
	followed->until_ns = MAX(followed->until_ns, sighting->until_ns);
	if (is_ongoing(sighting->finding))
		followed->missed = false;
	followed->collectors |= sighting->collectors;
}

/* Each open finding that has none yet takes the sighting that is most like it. */
static void pair_up(struct finding_board *board, struct sighting *sightings, size_t count,
		    bool ongoing, bool *taken)
{
	for (enum likeness wanted = SAME_ID; wanted > UNLIKE; wanted--) {
		for (size_t i = 0; i < board->count; i++) {
			struct followed_finding *followed = board->all[i];

			for (struct sighting *one = sightings;
			     !followed->ended_ns && !taken[i] && one < sightings + count; one++) {
				if (one->placed || is_ongoing(one->finding) != ongoing ||
				    likeness_of(followed, one->finding) != wanted)
					continue;
				taken[i] = one->placed = true;
				note_seen(followed, one);
				board->news += follow_cause(followed, one);
			}
		}
	}
}

static void continue_open(struct finding_board *board, struct sighting *sightings, size_t count)
{
	bool taken[BOARD_MOST_FINDINGS] = { false };

	pair_up(board, sightings, count, true, taken);
	pair_up(board, sightings, count, false, taken);
	/* One that `why` now counts as part of another has not ended. */
	for (size_t i = 0; i < board->count; i++)
		for (size_t k = 0; !board->all[i]->ended_ns && !taken[i] && k < count; k++)
			if (also_has(sightings[k].finding, board->all[i]->latest,
				     board->all[i]->op))
				note_seen(board->all[i], &sightings[k]);
}

static bool id_is_taken(const struct finding_board *board, const char *id)
{
	for (size_t i = 0; i < board->count; i++)
		if (same_text(board->all[i]->id, id))
			return true;
	return false;
}

/* That of `why`, unless an earlier finding has had it. */
static char *new_id(const struct finding_board *board, const cJSON *finding)
{
	const char *given = json_text(finding, "id");
	char *id = xstrdup(given);

	for (unsigned int turn = 2; id_is_taken(board, id); turn++) {
		free(id);
		id = xasprintf("%s.%u", given, turn);
	}
	return id;
}

static void open_if_new(struct finding_board *board, const struct sighting *sighting)
{
	uint64_t quiet_ns = QUIET_NS;

	for (size_t i = 0; i < board->count; i++) {
		struct followed_finding *earlier = board->all[i];
		enum likeness likeness = likeness_of(earlier, sighting->finding);

		if (likeness == UNLIKE)
			continue;
		if ((earlier->ended_ns || !is_ongoing(sighting->finding)) &&
		    sighting->until_ns <= earlier->until_ns + SAME_END_NS)
			return;
		if (!earlier->ended_ns && likeness >= SAME_CAUSE_TOO) {
			note_seen(earlier, sighting);
			return;
		}
		/* A trouble that keeps coming back is given longer each time to do so. */
		if (earlier->ended_ns)
			quiet_ns = MAX(quiet_ns, MIN(2 * earlier->quiet_ns, LONGEST_QUIET_NS));
	}
	char *id = new_id(board, sighting->finding);
	struct followed_finding *followed = board_add(board);

	if (!followed) {
		free(id);
		return;
	}
	followed->id = id;
	followed->since_ns = sighting->since_ns;
	followed->until_ns = sighting->until_ns;
	followed->quiet_ns = quiet_ns;
	followed->collectors = sighting->collectors;
	adopt(followed, sighting);
	board->news++;
}

static uint64_t time_of(const cJSON *finding, const char *field, struct moment now)
{
	double ago_ns = (now.unix_seconds - json_number(finding, field)) * 1e9;

	return now.mono_ns - (uint64_t)MIN(MAX(ago_ns, 0), (double)(now.mono_ns - 1));
}

static size_t read_sightings(const cJSON *answer, struct moment now, uint32_t collectors,
			     struct sighting *sightings)
{
	const cJSON *finding;
	size_t count = 0;

	cJSON_ArrayForEach (finding, json_field(answer, "findings")) {
		const cJSON *summary =
			cJSON_GetArrayItem(json_field(answer, "summary"), (int)count);

		sightings[count++] = (struct sighting){
			.finding = finding,
			.summary = cJSON_GetStringValue(summary),
			.since_ns = time_of(finding, "since", now),
			.until_ns = time_of(finding, "end", now),
			.looked_ns = now.mono_ns,
			.collectors = collectors,
		};
	}
	return count;
}

/* A bit for each of those that are on, and whose figures can be a finding. */
static uint32_t seeing_collectors(const struct status *status)
{
	uint32_t on = 0;

	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		if (status->collectors[sources[id].metric->collector].state == COLLECTOR_ON)
			on |= 1U << sources[id].metric->collector;
	return on;
}

void tracking_update(struct recording *recording, const cJSON *answer, struct moment now)
{
	struct finding_board *board = &recording->findings;
	uint32_t collectors = seeing_collectors(&recording->status);
	struct sighting sightings[MAX_FINDINGS];
	size_t count = read_sightings(answer, now, collectors, sightings);
	bool measured = answer && !same_text(json_text(answer, "verdict"), "unknown");
	bool missed_before[BOARD_MOST_FINDINGS] = { 0 };

	board_forget(board, now.mono_ns - MIN(now.mono_ns, REMEMBER_NS));
	for (size_t i = 0; i < board->count; i++) {
		missed_before[i] = board->all[i]->missed;
		board->all[i]->missed = true;
	}
	continue_open(board, sightings, count);
	/* A full answer may have had no room for it. */
	for (size_t i = 0; count < MAX_FINDINGS && i < board->count; i++) {
		struct followed_finding *followed = board->all[i];

		if (followed->ended_ns || !followed->missed || !missed_before[i] ||
		    now.mono_ns - followed->until_ns < followed->quiet_ns)
			continue;
		followed->ended_ns = now.mono_ns;
		followed->ended_unmeasured = !measured || followed->collectors & ~collectors;
		board->news++;
	}
	for (size_t i = 0; i < count; i++)
		if (!sightings[i].placed)
			open_if_new(board, &sightings[i]);
	board->looked_ns = now.mono_ns;
}
