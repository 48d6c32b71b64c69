"""A FUSE mirror of a tree, in which reads are counted and can be made to fail or hang."""

import collections
import contextlib
import ctypes
import fnmatch
import os
import signal
import threading

import pytest

from harness import eventually

HANG = "hang"


class Mirror:
    use_ns = True

    def __init__(self, source):
        self.source = str(source)
        self.faults = {}  # maps a glob of paths to an errno, or to HANG
        self.touched = collections.Counter()  # the number of operations on each path
        self.reads = []  # the paths that were read, in order
        self.hanging = 0
        self.changed = threading.Condition()

    def set_faults(self, faults):
        with self.changed:
            self.faults = faults
            self.changed.notify_all()

    def end_faults(self):
        """Returns once no read hangs."""
        self.set_faults({})
        eventually(lambda: not self.hanging)

    def read_count(self, pattern):
        return len(fnmatch.filter(self.reads, pattern))

    def _fault(self, path):
        return next(
            (fault for pattern, fault in self.faults.items() if fnmatch.fnmatch(path, pattern)),
            None,
        )

    def _suffer(self, path):
        with self.changed:
            if self._fault(path) == HANG:
                self.hanging += 1
                self.changed.wait_for(lambda: self._fault(path) != HANG)
                self.hanging -= 1
            if number := self._fault(path):
                raise OSError(number, os.strerror(number))

    def __call__(self, operation, path, *arguments):
        self.touched[path] += 1
        return getattr(self, operation)(path, *arguments)

    def getattr(self, path, handle=None):
        status = os.lstat(self.source + path)
        keys = ("st_mode", "st_size", "st_ino", "st_nlink")
        return {"st_mtime": status.st_mtime_ns, **{key: getattr(status, key) for key in keys}}

    def readlink(self, path):
        return os.readlink(self.source + path)

    def readdir(self, path, handle):
        self._suffer(path)
        return os.listdir(self.source + path)

    def read(self, path, size, offset, handle):
        if offset == 0:
            self.reads.append(path)
        self._suffer(path)
        with open(self.source + path, "rb") as file:
            return os.pread(file.fileno(), size, offset)


class Disk(Mirror):
    """One that can be written too. A fault's glob matches "OPERATION PATH", and hits any of them."""

    def __call__(self, operation, path, *arguments):
        if operation != "release":
            super()._suffer(f"{operation} {path}")
        return super().__call__(operation, path, *arguments)

    def _suffer(self, path):
        pass

    def create(self, path, mode):
        os.close(os.open(self.source + path, os.O_CREAT, mode))
        return 0

    def write(self, path, data, offset, handle):
        with open(self.source + path, "r+b") as file:
            return os.pwrite(file.fileno(), data, offset)

    def chmod(self, path, mode):
        os.chmod(self.source + path, mode)

    def fsync(self, path, only_data, handle):
        pass

    def rename(self, path, new_path):
        os.rename(self.source + path, self.source + new_path)

    def unlink(self, path):
        os.unlink(self.source + path)

    def statfs(self, path):
        return dict(f_frsize=4096, f_blocks=1 << 20, f_bavail=1 << 20)


@contextlib.contextmanager
def mounted(source, mount_point, changes=True, kind=Mirror):
    """With `changes` off, the kernel caches the tree's names, and only reads reach the mirror."""
    try:
        from fusepy import FUSE
    except (ImportError, OSError):
        pytest.skip("fusepy is not installed")
    if os.geteuid() != 0 or not os.path.exists("/dev/fuse"):
        pytest.skip("a FUSE mount needs root and /dev/fuse")

    mirror = kind(source)
    mount_point.mkdir()
    kept = 0 if changes else 3600
    options = dict(direct_io=True, use_ino=True, attr_timeout=kept, entry_timeout=kept)
    options["hard_remove"] = True

    def serve():
        # FUSE() raises when the mount is refused, and sometimes when it is unmounted.
        with contextlib.suppress(RuntimeError):
            FUSE(mirror, str(mount_point), foreground=True, **options)

    # When libfuse ends, it resets an ignored SIGPIPE to the default, which would kill pytest. It
    # leaves a handler in place, so an empty one is installed.
    signal.signal(signal.SIGPIPE, lambda *_: None)
    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    eventually(lambda: os.path.ismount(mount_point) or not thread.is_alive())
    if not thread.is_alive():
        pytest.skip("this machine refuses a FUSE mount")
    try:
        yield mirror
    finally:
        mirror.set_faults({})
        detach = 2
        ctypes.CDLL(None).umount2(bytes(mount_point), detach)
