// SPDX-License-Identifier: MIT
#include "daemon/kernel/path.h"

#include <string.h>

#include "proto/label.h"

char *kernel_path_label(const struct kernel_path *path)
{
	char text[sizeof(path->names) + 1] = "/";
	size_t length = path->length <= sizeof(path->names) ? path->length : 0;

	/* Each name's NUL makes room for its slash, so the text is as long as the list. */
	for (size_t at = 0; at < length;) {
		size_t size = strnlen(&path->names[at], length - at - 1);
		char *place = &text[length - at - size - 1];

		*place = '/';
		memcpy(place + 1, &path->names[at], size);
		at += size + 1;
	}
	return label_from_name(text);
}
