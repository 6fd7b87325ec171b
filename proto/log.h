/* SPDX-License-Identifier: MIT */
/* One line a message on standard error, with a priority prefix when that is the journal. */
#ifndef IOLENS_LOG_H
#define IOLENS_LOG_H

#include <stdbool.h>
#include <stdint.h>
#include <syslog.h>

/* The name that begins each line outside the journal; "iolensd" until then. */
void log_set_program(const char *name);
void log_set_verbose(bool verbose);
/* Has lines offered to this instead, or with NULL, written again. One that it refuses is lost. */
void log_set_outlet(bool (*offer)(const char *line));
/* Logs how many lines were lost since it last could. Each message does that first, too. */
void log_say_lost(void);
uint64_t log_lost_lines(void);
/* Control characters and invalid UTF-8 are written as \xNN, so any name may be logged. */
void log_message(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)
#define log_warn(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)
/* Shown only with --verbose. */
#define log_debug(...) log_message(LOG_DEBUG, __VA_ARGS__)

#endif
