// SPDX-License-Identifier: MIT
#include "daemon/archive/record/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "proto/log.h"

#define DEFAULT_SOCKET "/run/iolens/iolens.sock"
#define LONGEST_SYNC_NS (50 * NS_PER_SECOND)
#define EXIT_USAGE 2

static const char usage[] =
	"Usage: iolens record DIR [OPTION...]\n"
	"Keep the daemon's history in a folder, until stopped.\n"
	"\n"
	"Options:\n"
	"  --keep DURATION   how much recorded time to keep (default 30d)\n"
	"  --max-size SIZE   the most that the archive may take (default 1GiB)\n"
	"  --min-free SIZE   free space to leave (default auto: 5%, and at most 1GiB)\n"
	"  --sync DURATION   write and sync this often, from 1s to 50s (default 50s)\n"
	"  --private         keep paths and pids, in files that only their owner can read\n"
	"  --socket PATH     the daemon's socket\n"
	"  -h, --help        show this help\n";

static const struct option known[] = {
	{ "keep", required_argument, NULL, 'k' },     { "max-size", required_argument, NULL, 'm' },
	{ "min-free", required_argument, NULL, 'f' }, { "sync", required_argument, NULL, 'y' },
	{ "private", no_argument, NULL, 'p' },        { "socket", required_argument, NULL, 's' },
	{ "help", no_argument, NULL, 'h' },           { 0 },
};

static bool take_duration(uint64_t *ns, const char *option, uint64_t least, uint64_t most)
{
	if (parse_duration(optarg, 0, ns) && *ns >= least && *ns <= most)
		return true;
	log_error("%s cannot be \"%s\"; use a duration with its unit, from %s to %s", option,
		  optarg, exact_duration(least).text, exact_duration(most).text);
	return false;
}

static bool take_size(uint64_t *bytes, const char *option, uint64_t least)
{
	if (parse_size(optarg, bytes) && *bytes >= least && *bytes <= ARCHIVE_MOST_BYTES)
		return true;
	log_error("%s cannot be \"%s\"; use a size with its unit, from %s to %s", option, optarg,
		  exact_size(least).text, exact_size(ARCHIVE_MOST_BYTES).text);
	return false;
}

static bool take(struct record_options *options, int option, const char *word)
{
	struct retention *retention = &options->retention;

	switch (option) {
	case 'k':
		return take_duration(&retention->keep_ns, "--keep", KEEP_LEAST_NS, KEEP_MOST_NS);
	case 'm':
		return take_size(&retention->max_bytes, "--max-size", ARCHIVE_LEAST_BYTES);
	case 'f':
		retention->min_free_bytes = MIN_FREE_AUTO;
		return !strcasecmp(optarg, "auto") ||
		       take_size(&retention->min_free_bytes, "--min-free", 0);
	case 'y':
		return take_duration(&options->sync_ns, "--sync", NS_PER_SECOND, LONGEST_SYNC_NS);
	case 'p':
		options->private = true;
		return true;
	case 's':
		options->socket = optarg;
		return true;
	case ':':
		log_error("%s needs a value; see `iolens record --help`", word);
		return false;
	default:
		log_error("unknown option %s; see `iolens record --help`", word);
		return false;
	}
}

int record_options_parse(struct record_options *options, int argc, char **argv)
{
	const char *socket = getenv("IOLENS_SOCKET");
	int option;

	*options = (struct record_options){
		.socket = socket && *socket ? socket : DEFAULT_SOCKET,
		.retention = retention_defaults(),
		.sync_ns = LONGEST_SYNC_NS,
	};
	while ((option = getopt_long(argc, argv, ":h", known, NULL)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		if (!take(options, option, argv[optind - 1]))
			return EXIT_USAGE;
	}
	if (argc - optind != 1 || !*argv[optind]) {
		log_error("name one folder, as in `iolens record /srv/iolens`");
		return EXIT_USAGE;
	}
	options->folder = argv[optind];
	return OPTIONS_GO_ON;
}
