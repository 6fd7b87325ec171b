/* SPDX-License-Identifier: MIT */
/* Durations and sizes as people write and read them. */
#ifndef IOLENS_UNITS_H
#define IOLENS_UNITS_H

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

/* Returned by value, so that it can stand in an argument list: format_duration(ns).text */
struct unit_text {
	char text[24];
};

/* "90s", "1.5m", "5min", "500µs", "1h30m". A bare number counts in bare_unit_ns; 0 refuses it. */
bool parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns);
/* "4096", "32M", "32MiB", "1.5 GB". As in systemd and fio, every prefix is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

/* Three significant digits: "1.80ms", "4.00KiB", "12.3k". NAN gives "-". */
struct unit_text format_duration(double ns);
struct unit_text format_size(double bytes);
struct unit_text format_count(double count);

/* In the largest unit that loses nothing: "1500ms", "32MiB". */
struct unit_text exact_duration(uint64_t ns);
struct unit_text exact_size(uint64_t bytes);

#endif
