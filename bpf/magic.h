/* SPDX-License-Identifier: MIT */
/* The filesystems' magic numbers, with those that the headers of Linux 5.15 or RHEL 9 lack. */
#ifndef IOLENS_BPF_MAGIC_H
#define IOLENS_BPF_MAGIC_H

#include <linux/magic.h>

#define ZFS_SUPER_MAGIC 0x2fc12fc1
#ifndef FUSE_SUPER_MAGIC
#define FUSE_SUPER_MAGIC 0x65735546
#endif
#ifndef CIFS_SUPER_MAGIC
#define CIFS_SUPER_MAGIC 0xff534d42
#endif
#ifndef SMB2_SUPER_MAGIC
#define SMB2_SUPER_MAGIC 0xfe534d42
#endif
#ifndef CEPH_SUPER_MAGIC
#define CEPH_SUPER_MAGIC 0x00c36400
#endif

#endif
