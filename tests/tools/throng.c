// SPDX-License-Identifier: MIT
/* throng FOLDER FILES PROCESSES: short processes that write one byte to each of many new files. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int touch_files(long first, long end)
{
	for (long number = first; number < end; number++) {
		char name[32];

		snprintf(name, sizeof(name), "many/%ld", number);

		int file = open(name, O_WRONLY | O_CREAT | O_EXCL, 0600);

		if (file < 0 || write(file, "x", 1) != 1 || close(file)) {
			perror(name);
			return 1;
		}
	}
	return 0;
}

int main(int count, char **words)
{
	if (count != 4 || chdir(words[1]) || mkdir("many", 0700))
		return 2;

	long files = strtol(words[2], NULL, 10), processes = strtol(words[3], NULL, 10);

	for (long i = 0; i < processes; i++) {
		pid_t child = fork();
		int status;

		if (!child)
			_exit(touch_files(i * files / processes, (i + 1) * files / processes));
		if (child < 0 || waitpid(child, &status, 0) != child || status)
			return 1;
	}
	return 0;
}
