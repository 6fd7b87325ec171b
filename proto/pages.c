// SPDX-License-Identifier: MIT
#include "proto/pages.h"

#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

static bool data_is_locked;

static int lock_object(struct dl_phdr_info *object, size_t size, void *unused)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
		 */
		void *start = (void *)(object->dlpi_addr + segment->p_vaddr);

		if (segment->p_type == PT_LOAD && mlock(start, segment->p_filesz))
			return errno;
	}
	return 0;
}

int pages_lock_code(void)
{
	return dl_iterate_phdr(lock_object, NULL);
}

int pages_lock_data(void)
{
	data_is_locked = !mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
	return data_is_locked ? 0 : errno;
}

void pages_give_back(void)
{
	size_t heap_bytes = data_is_locked ? mallinfo2().arena : 0;
	char *heap = (char *)sbrk(0) - heap_bytes;

	/* The kernel refuses to take back locked pages. */
	if (heap_bytes)
		munlock(heap, heap_bytes);
	malloc_trim(0);
	if (heap_bytes)
		mlock2(heap, (size_t)((char *)sbrk(0) - heap), MLOCK_ONFAULT);
}
