"""The exceptions, which carry narrow's own messages."""


class NarrowError(ValueError):
    """narrow has refused an argument or an input. Where the message names a flag, --min-snr is min_snr.

    One about a missing file is also a FileNotFoundError, and one about a file in the way a FileExistsError.
    """


class BadValueError(NarrowError):
    """An array or a model has a value that the target cannot hold, such as a NaN on its way to NVFP4."""


class ShaderError(NarrowError):
    """A shader does not compile, or went wrong as it ran."""


class ForkError(NarrowError):
    """narrow cannot run in this forked process."""


class NarrowWarning(UserWarning):
    """Something did not stop the work, but its user should know."""


class _NotFoundError(NarrowError, FileNotFoundError):
    pass


class _ExistsError(NarrowError, FileExistsError):
    pass


# By narrow_status, of narrow.h.
BY_STATUS: dict[int, type[NarrowError]] = {
    3: BadValueError,
    4: ShaderError,
    5: ShaderError,
    6: _NotFoundError,
    7: _ExistsError,
    8: ForkError,
}
