// SPDX-License-Identifier: MIT
#include "client/lib/failure.h"

#include "client/lib/text.h"

#include <stdlib.h>

int failure_set(struct failure *failure, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *message = text_vformat(format, args);
	va_end(args);
	free(failure->message);
	*failure = (struct failure){ code, message };
	return -1;
}

void failure_clear(struct failure *failure)
{
	free(failure->message);
	*failure = (struct failure){ 0 };
}
