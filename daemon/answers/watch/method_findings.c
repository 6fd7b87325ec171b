// SPDX-License-Identifier: MIT
/* The method `findings`, and the topic of the same name: the board, as a client's filter picks it.
 */
#include <stdlib.h>

#include "daemon/answers/query/unmeasured.h"
#include "daemon/answers/why/sources.h"
#include "proto/json.h"
#include "proto/memory.h"

/* The entry is a finding, or one of its `also`. */
static bool keeps_place(const struct call_view *view, const cJSON *entry)
{
	const char *fsid = json_text(entry, "fsid"), *disk = json_text(entry, "disk");
	bool is_bare = !fsid;

	FOR_EACH_FILESYSTEM (fs, &view->recording->filesystems) {
		if (fsid ? fs->fsid != strtoul(fsid, NULL, 10)
			 : !disk || !filesystem_has_disk(fs, disk))
			continue;
		if (filter_keeps_filesystem(view->filter, fs))
			return true;
		is_bare = false;
	}
	return is_bare && !filter_picks_filesystems(view->filter);
}

static bool keeps_activity(const struct call_view *view, const cJSON *entry)
{
	const char *op = json_text(entry, "op");

	return filter_keeps_value(view->filter, LABEL_OWN, op ? op : "") &&
	       keeps_place(view, entry);
}

static bool keeps_any_activity(const struct call_view *view, const cJSON *finding)
{
	const cJSON *also;

	cJSON_ArrayForEach (also, json_field(finding, "also"))
		if (keeps_activity(view, also))
			return true;
	return keeps_activity(view, finding);
}

static bool keeps_who(const struct call_view *view, const char *cgroup, const char *app)
{
	return filter_may_keep(view->filter, &(struct series_key){ .cgroup = cgroup ? cgroup : "",
								   .app = app ? app : "" });
}

static bool keeps_any_waiter(const struct call_view *view, const cJSON *finding)
{
	const cJSON *waiters = json_field(finding, "waiters"), *waiter;

	cJSON_ArrayForEach (waiter, waiters)
		if (keeps_who(view, json_text(waiter, "cgroup"), json_text(waiter, "app")))
			return true;
	return !cJSON_GetArraySize(waiters) && keeps_who(view, NULL, NULL);
}

static bool is_wanted(const struct call_view *view, const struct followed_finding *followed)
{
	return keeps_any_activity(view, followed->latest) &&
	       keeps_any_waiter(view, followed->latest);
}

/* Silence must mean that nothing is wrong, so it is refused while no wait can be seen. */
static int require_watchable(const struct call_view *view, struct rpc_error *error)
{
	static const struct metric *const seers[] = { &wait_latency_metric, &fs_latency_metric };

	for (size_t i = 0; i < ARRAY_SIZE(seers); i++) {
		struct filter *filter = filter_new(view->recording, seers[i]);

		rpc_error_clear(error);
		filter_inherit(filter, view->filter, LABEL_OWN);
		bool refused = filter_resolve(filter, period_present(), error) ||
			       require_measured(view->recording, seers[i], filter, period_present(),
						error) ||
			       require_attribution(view->recording, seers[i], view->filter, error);

		filter_free(filter);
		if (!refused)
			return 0;
	}
	return -1;
}

static int parse_view(struct call_view *view, const struct request *request,
		      struct rpc_error *error)
{
	if (call_view_parse(view, request, period_present(), error))
		return -1;
	if (filter_uses(view->filter, LABEL_OWN + 1))
		return rpc_fail(error, RPC_INVALID_PARAMS,
				"a finding is about an `op` and not an `io`; filter by `op`");
	return require_watchable(view, error);
}

static void put_members(struct buffer *out, const struct followed_finding *followed,
			struct moment now)
{
	static const char *const copied[] = { "mount", "fstype", "device", "devnum",
					      "fsid",  "disk",   "cause",  "root_cause" };

	json_put_text(out, "id", followed->id);
	for (size_t i = 0; i < ARRAY_SIZE(copied); i++)
		json_put_text(out, copied[i], json_text(followed->latest, copied[i]));
	json_put_text(out, "op", followed->op);
	json_put_moment(out, "since", followed->since_ns, now);
	json_put_moment(out, "seen", followed->until_ns, now);
	json_put_text(out, "summary", followed->summary);
	json_put_tree(out, "finding", followed->latest);
}

static int call_findings(const struct request *request, struct reply *reply,
			 struct rpc_error *error)
{
	const struct finding_board *board = &request->recording->findings;
	struct buffer *out = &reply->result;
	struct call_view view;
	int status = parse_view(&view, request, error);

	if (!status) {
		json_open_object(out, NULL);
		json_put_time(out, "time", request->now.unix_seconds);
		json_put_moment(out, "looked", board->looked_ns, request->now);
		json_open_list(out, "findings");
		for (size_t i = 0; i < board->count; i++) {
			if (board->all[i]->ended_ns || !is_wanted(&view, board->all[i]))
				continue;
			json_open_object(out, NULL);
			put_members(out, board->all[i], request->now);
			json_close_object(out);
		}
		json_close_list(out);
		json_close_object(out);
	}
	call_view_release(&view);
	return status;
}

const struct method findings_method = {
	.name = "findings",
	.params = (const char *const[]){ "where", "not", NULL },
	.call = call_findings,
};

/* What a subscriber has been told of one finding. */
struct told {
	struct followed_finding *followed;
	unsigned int changes;
	bool ended;
};

struct follower {
	struct call_view view;
	uint64_t began_ns;
	uint64_t looked_ns; /* of the last look that it has been told all of */
	bool blind;         /* and has been told so */
	struct buffer told;
};

static void close_follower(void *state)
{
	struct follower *follower = state;

	BUFFER_FOR_EACH (struct told, told, &follower->told)
		followed_drop(told->followed);
	buffer_release(&follower->told);
	call_view_release(&follower->view);
	free(follower);
}

static int open_follower(const struct request *request, void **state, struct rpc_error *error)
{
	struct follower *follower = xcalloc(1, sizeof(*follower));

	follower->began_ns = request->recording->findings.looked_ns;
	if (parse_view(&follower->view, request, error)) {
		close_follower(follower);
		return -1;
	}
	*state = follower;
	return 0;
}

static void put_event(struct buffer *out, const char *event, struct told *told, struct moment now)
{
	told->changes = told->followed->changes;
	json_open_object(out, NULL);
	json_put_text(out, "event", event);
	json_put_time(out, "time", now.unix_seconds);
	json_put_bool(out, "measured", !told->ended || !told->followed->ended_unmeasured);
	put_members(out, told->followed, now);
	json_close_object(out);
}

static bool tell_of_known(struct follower *follower, struct buffer *out, struct moment now)
{
	BUFFER_FOR_EACH (struct told, told, &follower->told) {
		if (told->changes != told->followed->changes) {
			put_event(out, "change", told, now);
			return true;
		}
		if (told->followed->ended_ns && !told->ended) {
			told->ended = true;
			put_event(out, "end", told, now);
			return true;
		}
	}
	return false;
}

static bool has_been_told(const struct follower *follower, const struct followed_finding *followed)
{
	BUFFER_FOR_EACH (const struct told, told, &follower->told)
		if (told->followed == followed)
			return true;
	return false;
}

static bool tell_of_new(struct follower *follower, struct buffer *out, struct moment now)
{
	const struct finding_board *board = &follower->view.recording->findings;

	for (size_t i = 0; i < board->count; i++) {
		struct followed_finding *followed = board->all[i];

		if ((followed->ended_ns && followed->ended_ns <= follower->began_ns) ||
		    has_been_told(follower, followed))
			continue;
		/* Another filesystem may have taken the mount point, or none may be there. */
		filter_resolve(follower->view.filter,
			       period_from(followed->until_ns - 1, followed->until_ns), NULL);
		if (!is_wanted(&follower->view, followed))
			continue;

		struct told *told = BUFFER_PUSH(&follower->told, struct told);

		*told = (struct told){ .followed = followed_hold(followed) };
		put_event(out, "open", told, now);
		return true;
	}
	return false;
}

static bool is_on_board(const struct finding_board *board, const struct followed_finding *followed)
{
	for (size_t i = 0; i < board->count; i++)
		if (board->all[i] == followed)
			return true;
	return false;
}

static void forget_told(struct follower *follower)
{
	struct told *kept = BUFFER_ITEMS(&follower->told, struct told);
	size_t count = 0;

	BUFFER_FOR_EACH (struct told, told, &follower->told)
		if (is_on_board(&follower->view.recording->findings, told->followed))
			kept[count++] = *told;
		else
			followed_drop(told->followed);
	follower->told.length = count * sizeof(*kept);
}

/* Fails once, when the collectors that it rests on have gone off. */
static int tell_of_blindness(struct follower *follower, struct rpc_error *error)
{
	const struct collector_status *collectors = follower->view.recording->status.collectors;
	bool was_blind = follower->blind;

	follower->blind = collectors[COLLECTOR_FS].state != COLLECTOR_ON &&
			  collectors[COLLECTOR_WAITS].state != COLLECTOR_ON;
	if (!follower->blind || was_blind)
		return 0;
	return rpc_fail_unmeasured(error, "the fs and waits collectors are both off",
				   "slow calls are no longer watched for");
}

static int next_event(void *state, const struct request *request, struct reply *reply,
		      struct rpc_error *error)
{
	struct follower *follower = state;

	if (follower->looked_ns == request->recording->findings.looked_ns)
		return tell_of_blindness(follower, error);
	if (tell_of_known(follower, &reply->result, request->now) ||
	    tell_of_new(follower, &reply->result, request->now))
		return 0;
	forget_told(follower);
	follower->looked_ns = request->recording->findings.looked_ns;
	return 0;
}

const struct topic findings_topic = {
	.name = "findings",
	.params = (const char *const[]){ "where", "not", NULL },
	.news = NEWS_OF_FINDING,
	.open = open_follower,
	.next = next_event,
	.close = close_follower,
};
