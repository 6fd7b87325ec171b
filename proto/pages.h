/* SPDX-License-Identifier: MIT */
/* Keeping a process's pages in memory, and giving free ones back. */
#ifndef IOLENS_PAGES_H
#define IOLENS_PAGES_H

/* Reads in and locks the program and its libraries. Returns 0 or an errno. */
int pages_lock_code(void);
/* Locks all other pages as they are used. Under a limit on locked memory, malloc() would fail. */
int pages_lock_data(void);
/* free() alone returns nothing that lies below a block still in use. */
void pages_give_back(void);

#endif
