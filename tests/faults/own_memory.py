"""A /dev/shm that no other test program sees."""
import ctypes
import tempfile
from pathlib import Path

from evlog_test import BUILD, ROOT

MEMORY = Path("/dev/shm")
CLONE_NEWNS, MS_REC, MS_PRIVATE = 0x20000, 0x4000, 0x40000


def use_own_memory():
    """For this process and its children, if it may mount. They otherwise share the machine's.

    Any writer may lock, fold and remove a dead live file in /dev/shm, whichever trace it is of.
    """
    needed = BUILD, ROOT, Path(tempfile.gettempdir()).resolve()
    if any(path.is_relative_to(MEMORY) for path in needed):
        return
    libc = ctypes.CDLL(None)
    all_private = ctypes.c_ulong(MS_REC | MS_PRIVATE)
    if libc.unshare(CLONE_NEWNS) == 0 and libc.mount(None, b"/", None, all_private, None) == 0:
        libc.mount(b"tmpfs", bytes(MEMORY), b"tmpfs", ctypes.c_ulong(0), None)
