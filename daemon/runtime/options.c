// SPDX-License-Identifier: MIT
#include "daemon/runtime/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/config/values.h"
#include "proto/log.h"
#include "proto/errors.h"
#include "proto/memory.h"

static const char help[] =
	"Usage: iolensd [OPTION...]\n"
	"Measures filesystem latency with eBPF, and answers on a Unix socket. Ask it with iolens.\n"
	"\n"
	"  --socket PATH     listen here (default " CONFIG_DEFAULT_SOCKET ")\n"
	"  --config FILE     read this file (default " CONFIG_DEFAULT_PATH ", if it exists)\n"
	"  --check-config    check the file, print the resulting settings, and exit\n"
	"  --hooks METHOD    how to time filesystem calls: auto, fentry, kprobe or syscall\n"
	"  --enable C,...    turn collectors on: fs, dcache, pagecache, ext4, xfs, block, sched, "
	"all\n"
	"  --disable C,...   turn collectors off\n"
	"  --host-root DIR   where the host's root is mounted, when running in a container\n"
	"  -v, --verbose     log details, such as why a hook method was passed over\n"
	"  -h, --help        show this help\n"
	"  -V, --version     show the version\n"
	"\n"
	"Options override the config file. SIGHUP reloads the file; SIGTERM stops the daemon.\n"
	"\n"
	"Examples:\n"
	"  sudo iolensd --enable dcache,pagecache\n"
	"  iolensd --check-config --config ./iolens.conf\n";

enum {
	OPTION_SOCKET = 256,
	OPTION_CONFIG,
	OPTION_CHECK_CONFIG,
	OPTION_HOOKS,
	OPTION_ENABLE,
	OPTION_DISABLE,
	OPTION_HOST_ROOT,
};

static const struct option long_options[] = {
	{ "socket", required_argument, NULL, OPTION_SOCKET },
	{ "config", required_argument, NULL, OPTION_CONFIG },
	{ "check-config", no_argument, NULL, OPTION_CHECK_CONFIG },
	{ "hooks", required_argument, NULL, OPTION_HOOKS },
	{ "enable", required_argument, NULL, OPTION_ENABLE },
	{ "disable", required_argument, NULL, OPTION_DISABLE },
	{ "host-root", required_argument, NULL, OPTION_HOST_ROOT },
	{ "verbose", no_argument, NULL, 'v' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static _Noreturn __attribute__((format(printf, 1, 2))) void wrong_usage(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);
	log_error("%s", message);
	free(message);
	exit(EXIT_USAGE);
}

static int index_or_exit(const char *what, const char *name, const char *const *names)
{
	struct rpc_error error = { 0 };
	int index = name_index(name, names);

	if (index >= 0)
		return index;
	rpc_fail_unknown(&error, RPC_INVALID_PARAMS, what, name, names);
	log_error("%s", error.message);
	rpc_error_clear(&error);
	exit(EXIT_USAGE);
}

static void choose_collectors(struct options *options, const char *list, enum choice choice)
{
	static const char separators[] = ", ";

	if (!list[strspn(list, separators)])
		wrong_usage("the list of collectors is empty; give names such as dcache,pagecache, "
			    "or all");
	while (*(list += strspn(list, separators))) {
		size_t length = strcspn(list, separators);
		char name[64];

		snprintf(name, sizeof(name), "%.*s", (int)length, list);
		list += length;
		if (strcasecmp(name, "all") == 0) {
			for (int id = 0; id < COLLECTOR_COUNT; id++)
				options->collectors[id] = choice;
			continue;
		}

		int id = index_or_exit("collector", name, collector_names);

		if (id == COLLECTOR_SELF && choice == CHOSEN_OFF)
			wrong_usage(SELF_STAYS_ON "; leave it out of --disable");
		options->collectors[id] = choice;
	}
}

static const char *path_argument(const char *option)
{
	if (!*optarg)
		wrong_usage("%s was given an empty path; name one, or leave the option out",
			    option);
	return optarg;
}

static void take_option(struct options *options, int option, const char *word)
{
	switch (option) {
	case OPTION_SOCKET:
		options->socket = path_argument("--socket");
		break;
	case OPTION_CONFIG:
		options->config_path = path_argument("--config");
		break;
	case OPTION_CHECK_CONFIG:
		options->check_config = true;
		break;
	case OPTION_HOOKS:
		options->hooks =
			(enum hook_method)index_or_exit("hook method", optarg, hook_method_names);
		break;
	case OPTION_ENABLE:
	case OPTION_DISABLE:
		choose_collectors(options, optarg,
				  option == OPTION_ENABLE ? CHOSEN_ON : CHOSEN_OFF);
		break;
	case OPTION_HOST_ROOT:
		options->host_root = optarg;
		break;
	case 'v':
		options->verbose = true;
		break;
	case 'h':
		fputs(help, stdout);
		exit(EXIT_SUCCESS);
	case 'V':
		puts("iolensd " IOLENS_VERSION);
		exit(EXIT_SUCCESS);
	case ':':
		wrong_usage("%s needs a value; see iolensd --help", word);
	default:
		wrong_usage("unknown option %s; see iolensd --help", word);
	}
}

struct options options_parse(int argc, char **argv)
{
	struct options options = { .hooks = HOOKS_COUNT };

	for (;;) {
		const char *word = argv[optind];
		int option = getopt_long(argc, argv, "+:vhV", long_options, NULL);

		if (option == -1)
			break;
		take_option(&options, option, word);
	}
	if (optind < argc)
		wrong_usage("unexpected argument \"%s\"; iolensd takes only options (see --help), "
			    "and iolens asks it questions",
			    argv[optind]);
	return options;
}

static void override(char **setting, const char *option)
{
	if (!option)
		return;
	free(*setting);
	*setting = xstrdup(option);
}

struct config *options_load_config(const struct options *options, char **problem)
{
	struct config *config = config_load(options->config_path, problem);

	if (!config)
		return NULL;
	override(&config->socket, options->socket);
	override(&config->host_root, options->host_root);
	if (options->hooks != HOOKS_COUNT)
		config->measuring.hooks = options->hooks;
	for (int id = 0; id < COLLECTOR_COUNT; id++)
		if (id != COLLECTOR_SELF && options->collectors[id] != NOT_CHOSEN)
			config->measuring.collectors[id].enabled =
				options->collectors[id] == CHOSEN_ON;
	return config;
}
