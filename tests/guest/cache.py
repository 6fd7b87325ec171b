# SPDX-License-Identifier: MIT
"""What guests boot from: kernels, programs that the host should not install, and ZFS.

Each is a folder in a cache outside the checkout, which the guest lays over the host's root.
"""
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("IOLENS_CACHE", "/var/cache/iolens-tests"))
# Each one's package, and its suite if that is not this machine's own.
KERNELS = {"6.1": ("linux-image-amd64", None), "6.12": ("linux-image-6.12-amd64", None),
           "newest": ("linux-image-amd64", "trixie-backports")}
KERNEL_PARTS = ["boot/vmlinuz-*", "usr/lib/modules/*/kernel", "usr/lib/modules/*/modules.builtin"]

# These would bring services, users or udev rules to the host.
GUEST_PACKAGES = ["ksmbd-tools", "lvm2", "mdadm", "nfs-kernel-server", "systemd"]
UNUSED_MODULES = ["sound", "net/wireless", "net/mac80211", "net/bluetooth"] + [
    "drivers/" + name
    for name in "gpu media net staging iio usb infiniband comedi hid hwmon input".split()
]


def output(*command, cwd=None):
    done = subprocess.run([str(word) for word in command], cwd=cwd, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True,
                          env={**os.environ, "LC_ALL": "C"})
    if done.returncode:
        sys.exit(f"{' '.join(done.args)} failed:\n{(done.stdout + done.stderr)[-4000:]}")
    return done.stdout


def cached(name, fill):
    """Returns the entry's folder, which fill(folder) makes once, however many runs want it."""
    entry = CACHE / name
    if entry.exists():
        return entry
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.exists():
            print(f"Preparing {entry} (once)", file=sys.stderr)
            partial = CACHE / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(entry)
    return entry


def digest(data):
    return hashlib.sha256(data).hexdigest()[:12]


def unpack(package, root):
    """Unpacks with /usr merged: a layer's own /lib would hide the host's symbolic link."""
    for name in ("bin", "lib", "sbin"):
        (root / "usr" / name).mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(f"usr/{name}")
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as deb:
        subprocess.run(["tar", "-x", "--keep-directory-symlink", "-C", root], stdin=deb.stdout,
                       check=True)
    for name in ("bin", "lib", "sbin"):
        (root / name).unlink()


def fetch(names, root, apt_options=()):
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        if names:
            output("apt-get", *apt_options, "download", *names, cwd=folder)
        for package in Path(folder).glob("*.deb"):
            unpack(package, root)


def missing_on_host(names, apt_options=()):
    """The packages, with their dependencies, that installing these would add."""
    plan = output("apt-get", *apt_options, "--simulate", "--no-install-recommends", "--no-upgrade",
                  "install", *names)
    return re.findall(r"^Inst (\S+) \(", plan, re.M)


def release_of(kernel):
    return next((kernel / "boot").glob("vmlinuz-*")).name[len("vmlinuz-"):]


def apt_with_sources(folder, sources):
    """Options that give apt these "URI SUITE COMPONENT…" lines without touching the host's own."""
    key = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources.list").write_text("".join(f"deb {key} {line}\n" for line in sources))
    options = [f"-oDir::Etc::SourceList={folder}/sources.list", "-oDir::Etc::SourceParts=-",
               f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}"]
    output("apt-get", *options, "update")
    return options


def debian_sites(form, *conditions):
    return sorted(set(output("apt-get", "indextargets", "--format", form, *conditions,
                             "Component: main", "Identifier: Packages").splitlines()))


def kernel_packages(package, apt_options):
    """Exact versions leave the archive, so this asks which are there now."""
    def named(name):
        return re.findall(r"Depends: (linux-(?:image|base|binary|modules)-\d\S+)",
                          output("apt-cache", *apt_options, "depends", name))
    image = named(package)[0]
    return [image, *named(image)]


def index_modules(root):
    (root / "boot").mkdir(exist_ok=True)
    # Newer packages leave this step to their installation.
    for image in root.glob("usr/lib/modules/*/vmlinuz"):
        image.rename(root / "boot" / f"vmlinuz-{image.parent.name}")
    if not all(list(root.glob(part)) for part in KERNEL_PARTS):
        sys.exit("this is not a whole kernel: give a linux-image package, or linux-base, "
                 "linux-binary and linux-modules with commas between")
    modules = root / "usr/lib/modules" / release_of(root)
    for name in UNUSED_MODULES:
        shutil.rmtree(modules / "kernel" / name, ignore_errors=True)
    # Decompressing under emulation would take seconds a module.
    for suffix, tool in (("xz", ["xz", "-d"]), ("zst", ["zstd", "-dq", "--rm"])):
        compressed = list(modules.rglob(f"*.ko.{suffix}"))
        if compressed:
            output(*tool, *compressed)
    output("depmod", "-b", root / "usr", modules.name)


def kernel(name):
    """Takes a key of KERNELS, or the paths of a kernel's packages with commas between."""
    packages = name.split(",")

    def from_archive(root):
        package, suite = KERNELS[name]
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            options = apt_with_sources(Path(folder), debian_sites(
                f"$(REPO_URI) {suite} main", "Label: Debian")[:1]) if suite else []
            fetch(kernel_packages(package, options), root, options)
        index_modules(root)

    def from_file(root):
        for package in packages:
            unpack(package, root)
        index_modules(root)

    if name in KERNELS:
        return cached(f"linux-{name}", from_archive)
    if not all(map(os.path.isfile, packages)):
        sys.exit(f"no kernel {name}: give {', '.join(KERNELS)} or the path of a .deb")
    contents = b"".join(Path(package).read_bytes() for package in packages)
    return cached(f"linux-{digest(contents)}", from_file)


def programs():
    return cached(f"programs-{digest(' '.join(GUEST_PACKAGES).encode())}",
                  lambda root: fetch(missing_on_host(GUEST_PACKAGES), root))


def build_zfs(work, release, apt_options):
    """Builds the modules as DKMS would, and returns the folder that holds them."""
    common = release.replace("-amd64", "-common")
    series = ".".join(release.split(".")[:2])
    fetch([f"linux-headers-{release}", f"linux-headers-{common}", f"linux-kbuild-{series}",
           "zfs-dkms"], work, apt_options)
    sources = work / "usr/src"
    headers = sources / f"linux-headers-{release}"
    makefile = headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{sources}/"))
    zfs = next(sources.glob("zfs-*"))
    output("./configure", "--with-config=kernel", f"--with-linux={sources}/linux-headers-{common}",
           f"--with-linux-obj={headers}", cwd=zfs)
    output("make", f"-j{os.cpu_count()}", cwd=zfs)
    return zfs / "module"


def zfs(kernel_root):
    release = release_of(kernel_root)

    def fill(root):
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            work = Path(folder)
            apt_options = apt_with_sources(work / "apt", debian_sites(
                "$(REPO_URI) $(RELEASE) main contrib", "Origin: Debian"))
            fetch(missing_on_host(["zfsutils-linux"], apt_options), root, apt_options)
            extra = root / "usr/lib/modules" / release / "extra"
            extra.mkdir(parents=True)
            for module in build_zfs(work, release, apt_options).rglob("*.ko"):
                output("strip", "--strip-debug", "-o", extra / module.name, module)

    return cached(f"zfs-{release}", fill)
