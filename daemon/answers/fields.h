/* SPDX-License-Identifier: MIT */
/* Fields that many answers have. */
#ifndef IOLENS_ANSWERS_FIELDS_H
#define IOLENS_ANSWERS_FIELDS_H

#include "daemon/recording/recording.h"
#include "proto/json_writer.h"

/* A monotonic time as Unix time; 0 gives null. */
void json_put_moment(struct buffer *out, const char *name, uint64_t mono_ns, struct moment now);
/* `start` and `end`. */
void json_put_period(struct buffer *out, struct period period, struct moment now);
/* `fsid`, which is a string like any label. */
void json_put_fsid(struct buffer *out, uint32_t fsid);
/* mount, fstype, device, devnum and fsid; all null for a filesystem that is not known. */
void json_put_filesystem(struct buffer *out, const struct recording *recording, uint32_t fsid);

#endif
