/* SPDX-License-Identifier: MIT */
/* Each takes its own name as argv[0], and returns the exit status. */
#ifndef IOLENS_HELPER_COMMANDS_H
#define IOLENS_HELPER_COMMANDS_H

#define EXIT_USAGE 2

int save_main(int argc, char **argv);
int serve_main(int argc, char **argv);

#endif
