// SPDX-License-Identifier: MIT
#include "proto/streams.h"

#include <fcntl.h>
#include <unistd.h>

void streams_reserve(void)
{
	/* open() takes the lowest free number. A bare container may have no /dev. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
			open("/", O_PATH);
}
