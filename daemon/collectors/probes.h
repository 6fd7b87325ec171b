/* SPDX-License-Identifier: MIT */
/* One copy of a BPF object whose programs name their own targets, and are attached together. */
#ifndef IOLENS_PROBES_H
#define IOLENS_PROBES_H

#include <stdbool.h>

#include "daemon/collectors/collector.h"
#include "daemon/kernel/hooks.h"

#define PROBES_MAX 12

/* Starts zeroed. */
struct probes {
	void *skeleton;
	struct bpf_object_skeleton *parts;
	struct probe {
		struct bpf_program *program;
		struct hook hook;
		uint64_t skips;
		bool is_entry;
	} list[PROBES_MAX];
	size_t count, attached;
	char failure[256]; /* completes "not measured, because ..."; empty if nothing failed */
};

/* Opens NAME.skel.h with no program chosen. Gives the skeleton, or NULL after a failure. */
#define probes_open(probes, name)                                                                  \
	({                                                                                         \
		struct name##_bpf *opened_ = name##_bpf__open();                                   \
		probes_adopt(probes, opened_, opened_ ? opened_->skeleton : NULL);                 \
		opened_;                                                                           \
	})
void probes_adopt(struct probes *probes, void *skeleton, struct bpf_object_skeleton *parts);

/* Closes it, and keeps the reason as its failure. */
void probes_give_up(struct probes *probes, const char *reason);
/* Gives up if the settings rule function hooks out. */
bool probes_may_hook_functions(struct probes *probes, const struct config *config);

/* Programs are attached in the order of these calls. */
void probes_add(struct probes *probes, struct bpf_program *program);
/* For one whose skipped runs another program notices, and counts. */
void probes_add_entry(struct probes *probes, struct bpf_program *program);

/* Loads, or attaches one program. Returns whether more is waiting. A failure closes it. */
bool probes_step(struct probes *probes);
/* All the steps at once. Returns whether it is attached. */
bool probes_attach(struct probes *probes);
bool probes_are_attached(const struct probes *probes);
struct coverage coverage_of_probes(const struct probes *probes);
/* Reports the runs that the kernel has skipped since the last call. */
void probes_report_skips(struct probes *probes, enum collector_id collector);
/* Leaves it zeroed. */
void probes_close(struct probes *probes);

#endif
