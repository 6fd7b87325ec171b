/* SPDX-License-Identifier: MIT */
/* Hooks io_uring and libaio as well as this kernel allows, and says what that leaves unseen. */
#ifndef IOLENS_ASYNC_INTERFACES_H
#define IOLENS_ASYNC_INTERFACES_H

#include "daemon/collectors/collector.h"

#include "async.skel.h"

/* Returns NULL, or why neither can be seen. interfaces_detach() follows either way. */
const char *interfaces_attach(const struct collector_settings *settings);
void interfaces_detach(void);
const struct async_bpf *interfaces_object(void);
/* Records the hooks' skipped runs. Returns whether a completion may have been among them. */
bool interfaces_report_skips(struct recording *recording);
/* `fs` may be NULL, for the host as a whole. */
struct coverage interfaces_coverage(const struct filesystem *fs, bool of_fsync);
const char *interfaces_method(void);

#endif
