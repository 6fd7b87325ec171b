/* SPDX-License-Identifier: MIT */
/*
 * The programs that the verifier has refused. Each refusal is an error code of its own, beyond the
 * errnos, so that its reason goes wherever the code does: see bpf_failure_text().
 */
#ifndef IOLENS_REFUSALS_H
#define IOLENS_REFUSALS_H

#include <bpf/libbpf.h>

/* Takes each of libbpf's warnings. */
void refusals_hear(const char *warning);
/* After a load: the code of the refusal that ended it, or else `error` itself. */
int refusal_or(int error);

/* Both NULL for a code that is no refusal. */
const char *refusal_program(int error);
const char *refusal_text(int error);
/* The code of the refusal for which a program was left out of its object, or 0. */
int refusal_of(const struct bpf_program *program);

void refusals_release(void);

#endif
