"""Loads libnarrow, and declares what narrow.h and for_python.h do. ctypes releases the GIL in every call."""

import ctypes
import os
import shutil
import sys
import threading
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_uint64, c_void_p, py_object
from pathlib import Path

from ._errors import BY_STATUS, ForkError, NarrowError

PATH = Path(__file__).with_name("libnarrow.so")
_MFD_CLOEXEC = 1


class Mode(ctypes.Structure):
    _fields_ = (
        ("rounding", c_char_p),
        ("saturate", c_bool),
        ("flush_subnormals", c_bool),
        ("seed", c_uint64),
        ("index", c_uint64),
    )


class Array(ctypes.Structure):
    _fields_ = (
        ("type", c_char_p),
        ("shape", POINTER(c_int64)),
        ("rank", c_size_t),
        ("data", c_void_p),
        ("size", c_size_t),
        ("scales", c_void_p),
        ("scales_size", c_size_t),
        ("scale_type", c_char_p),
        ("global_scale", c_float),
    )


class Layout(ctypes.Structure):
    _fields_ = (
        ("type", c_char_p),
        ("element_type", c_char_p),
        ("scale_type", c_char_p),
        ("size", c_size_t),
        ("scales_size", c_size_t),
        ("scale_rows", c_size_t),
        ("scale_cols", c_size_t),
    )


class Route(ctypes.Structure):
    _fields_ = (
        ("to", c_char_p),
        ("source", c_char_p),
        ("dst_size", c_size_t),
        ("src_size", c_size_t),
        ("count", c_size_t),
        ("data_offset", c_size_t),
    )


class Library(ctypes.CDLL):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        array, mode = POINTER(Array), POINTER(Mode)
        self.narrow_message.restype = c_char_p
        self.narrow_convert.argtypes = c_void_p, c_size_t, c_char_p, c_void_p, c_size_t, c_char_p, c_size_t, mode
        self.narrow_convert_objects.argtypes = py_object, py_object, c_void_p, mode
        self.narrow_layout_of.argtypes = array, POINTER(Layout)
        self.narrow_quantize.argtypes = array, array, mode
        self.narrow_dequantize.argtypes = array, array
        self.narrow_job_start.argtypes = c_char_p, c_char_p, array, c_size_t, POINTER(c_uint64)
        self.narrow_job_wait.argtypes = c_uint64, c_int
        self.narrow_handle_close.argtypes = (c_uint64,)

    def check(self, status: int) -> None:
        if status:
            raise BY_STATUS.get(status, NarrowError)(self.narrow_message().decode(errors="backslashreplace"))


_loaded: Library | None = None
_was_loaded = False  # here, or in a process that this one was forked from
_lock = threading.Lock()


def library() -> Library:
    """Return this process's library. It is loaded at its first use, so an import alone starts no threads."""
    return _loaded or _load()


def _load() -> Library:
    global _loaded, _was_loaded
    with _lock:
        if _loaded is None:
            is_inherited, _was_loaded = _was_loaded, True
            _loaded = Library(_fresh_copy() if is_inherited else str(PATH))
        return _loaded


def _fresh_copy() -> str:
    """Return the path of a copy of the library, in memory.

    Go's threads do not survive a fork, so the library that a child inherits refuses every call. The dynamic loader
    takes a copy for another library, which starts a runtime of its own.
    """
    if sys.platform != "linux":
        raise ForkError("narrowfloat cannot run in a process forked from one that has used it; start it with spawn")
    # Conda's Python has no os.memfd_create.
    copy = ctypes.CDLL(None, use_errno=True).memfd_create(b"libnarrow", _MFD_CLOEXEC)
    if copy < 0:
        raise ForkError(f"narrowfloat cannot load itself again after a fork: {os.strerror(ctypes.get_errno())}")
    # It stays open, since the loader would take a later copy with the same path for this one.
    with PATH.open("rb") as source, open(copy, "wb", closefd=False) as target:
        shutil.copyfileobj(source, target)
    return f"/proc/self/fd/{copy}"


def _forget() -> None:
    global _loaded, _lock
    _loaded, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_forget)


def c_string(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"want a name as a str, not {text!r}")
    if "\0" in text:
        raise NarrowError(f"{text!r} is no name that narrow knows")
    return text.encode()
