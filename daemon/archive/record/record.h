/* SPDX-License-Identifier: MIT */
/* `iolens record`: keeps the daemon's history in a folder, until it is told to stop. */
#ifndef IOLENS_RECORD_H
#define IOLENS_RECORD_H

/* argv[0] is the command's name. Returns the exit code. */
int record_main(int argc, char **argv);

#endif
