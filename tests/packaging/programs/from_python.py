"""Traces to its argument through ctypes."""

import ctypes
import struct
import sys

evlog = ctypes.CDLL("libevlog.so.2")
evlog.evlog_error.restype = ctypes.c_char_p
if evlog.evlog_open(sys.argv[1].encode(), None) < 0:
    sys.exit(evlog.evlog_error().decode())
evlog.evlog_describe(b"point", b"i32 x, i32 y")
for name in ("first", "second"):
    evlog.evlog_begin(name.encode())
    evlog.evlog_emit(b"point", struct.pack("ii", 3, -4), ctypes.c_size_t(8))
    evlog.evlog_end(name.encode())
