// SPDX-License-Identifier: MIT
/* Gives a fuzz target the files named on the command line, without libFuzzer. */
#include "tests/fuzz/fuzz.h"

#define MAX_INPUT_BYTES (1 << 20)

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "rb");

		if (!file) {
			perror(argv[i]);
			return EXIT_FAILURE;
		}

		uint8_t *data = xcalloc(MAX_INPUT_BYTES, 1);
		size_t size = fread(data, 1, MAX_INPUT_BYTES, file);

		/* Cut to size, so that a sanitizer sees a read past the end. */
		data = xreallocarray(data, size, 1);
		LLVMFuzzerTestOneInput(data, size);
		free(data);
		fclose(file);
		puts(argv[i]);
	}
	return EXIT_SUCCESS;
}
