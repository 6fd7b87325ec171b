// SPDX-License-Identifier: MIT
#include "daemon/answers/usage/ranking.h"

static void put_figures(struct buffer *out, enum usage_of of, const struct usage_figures *figures)
{
	for (enum usage_figure i = 0;
	     i < (of == USAGE_OF_FILES ? USAGE_FILE_FIGURES : USAGE_FIGURE_COUNT); i++)
		json_put_u64(out, usage_figure_words[i], figures->of[i]);
	if (of == USAGE_OF_FILES)
		return;
	json_open_object(out, "causes");
	for (enum cause cause = CAUSE_CPU + 1; cause < CAUSE_COUNT; cause++)
		json_put_u64(out, cause_names[cause], figures->blocked_ns[cause]);
	json_close_object(out);
}

static void put_figures_as(struct buffer *out, const char *name, enum usage_of of,
			   const struct usage_figures *figures)
{
	json_open_object(out, name);
	put_figures(out, of, figures);
	json_close_object(out);
}

static void put_file(struct buffer *out, const struct ranking *ranking,
		     const struct usage_entry *row)
{
	json_put_text(out, "path", row->kind == USAGE_OTHER ? LABEL_OTHER : row->name);
	json_put_bool(out, "path_cut", row->name && *row->name != '/');
	json_put_u64_if(out, "inode", row->number, row->number);
	json_put_bool(out, "deleted", row->gone);
	json_put_bool(out, "renamed", row->renamed);
	json_put_u64_if(out, "pid", row->part, row->part);
	json_put_filesystem(out, ranking->view.recording, row->fsid);
}

static void put_process(struct buffer *out, const struct ranking *ranking,
			const struct usage_entry *row)
{
	bool is_named = row->kind == USAGE_NAMED, is_thread = ranking->by_thread && row->part;

	json_put_u64_if(out, "pid", is_named, row->number);
	json_put_u64_if(out, "tid", is_thread, row->part);
	json_put_text(out, "thread", is_thread ? row->thread : NULL);
	json_put_moment(out, "started", row->lifetime, ranking->view.now);
	json_put_u64_if(out, "ppid", row->parent, row->parent);
	json_put_u64_if(out, "uid", is_named && !same_text(row->app, LABEL_OTHER), row->uid);
	json_put_text(out, "command", row->name);
	json_put_bool(out, "exited", row->gone);
}

static void put_row(struct buffer *out, const struct ranking *ranking,
		    const struct usage_entry *row)
{
	json_open_object(out, NULL);
	json_put_text(out, "kind", usage_kind_words[row->kind]);
	(ranking->of == USAGE_OF_FILES ? put_file : put_process)(out, ranking, row);
	json_put_text(out, "app", row->app);
	json_put_text(out, "cgroup", row->cgroup);
	json_put_bool(out, "redacted", row->kind == USAGE_HIDDEN);
	put_figures(out, ranking->of, &row->figures);
	json_close_object(out);
}

void ranking_put(struct buffer *out, const struct ranking *ranking)
{
	const struct usage_entry other = {
		.kind = USAGE_OTHER,
		.cgroup = LABEL_OTHER,
		.app = LABEL_OTHER,
		.figures = ranking->other,
	};

	json_put_bool(out, "truncated", ranking->truncated);
	put_figures_as(out, "total", ranking->of, &ranking->total);
	put_figures_as(out, "max_error", ranking->of, &ranking->max_error);
	put_figures_as(out, "undecided", ranking->of, &ranking->undecided);
	json_open_list(out, usage_of_words[ranking->of]);
	BUFFER_FOR_EACH (const struct usage_entry, row, &ranking->rows)
		put_row(out, ranking, row);
	if (memcmp(&other.figures, &(struct usage_figures){ 0 }, sizeof(other.figures)) != 0)
		put_row(out, ranking, &other);
	json_close_list(out);
}
