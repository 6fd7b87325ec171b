// SPDX-License-Identifier: MIT
/* A config file gives settings that can be printed, or one line that says what is wrong. */
#include "daemon/config/config.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = NULL;
	size_t length;
	struct config *config = config_parse("file", (const char *)data, size, &text);

	if (config) {
		FILE *out = open_memstream(&text, &length);

		REQUIRE(out && *config->socket == '/' && config->rows >= 1 &&
			config->rows <= 65536);
		REQUIRE(config->measuring.collectors[COLLECTOR_SELF].enabled);
		config_print(config, out);
		fclose(out);
	} else {
		REQUIRE(strncmp(text, "file:", 5) == 0 && !strchr(text, '\n'));
	}
	config_free(config);
	free(text);
	return 0;
}
