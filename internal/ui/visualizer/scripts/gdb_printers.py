"""Shows narrow floats as numbers in gdb. Written by `narrow debugger gdb`; load it with `source FILE.py`."""

from __future__ import annotations

from collections.abc import Iterator

import gdb  # type: ignore[import-untyped]
import gdb.printing  # type: ignore[import-untyped]

from codes import RAW, TYPES, bits, cut_format, expanded, low_bits, rows, summary, too_small


def known_name(value_type: gdb.Type) -> str | None:
    """Returns the first name in a chain of typedefs that is in the table."""
    while value_type.name not in TYPES:
        if value_type.code != gdb.TYPE_CODE_TYPEDEF:
            return None
        value_type = value_type.target()
    return str(value_type.name)


def elements(array: gdb.Value) -> Iterator[gdb.Value]:
    first, last = array.type.strip_typedefs().range()
    return (array[i] for i in range(first, last + 1))


def read_word(value: gdb.Value, size: int) -> int | None:
    stored = value.type.strip_typedefs()
    if stored.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_ENUM):
        return int(value) if stored.sizeof >= size else None
    if stored.sizeof != size:
        return None
    if stored.code == gdb.TYPE_CODE_ARRAY:  # a cast would give the bits of its address
        step = int(stored.target().sizeof)
        return sum(
            low_bits(read_word(part, step) or 0, 8 * step) << 8 * step * i for i, part in enumerate(elements(value))
        )
    # A cast to an array keeps the bits even of a _Float16, and needs no address.
    unsigned = gdb.selected_inferior().architecture().integer_type(8 * size, False)
    return int(value.cast(unsigned.array(0))[0])


def recognize(value: gdb.Value) -> tuple[str, int] | None:
    """Returns a value's name in the table and its bits. Without them, gdb is left to print it as it would."""
    is_reference = value.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
    name = known_name(value.type.strip_typedefs().target() if is_reference else value.type)
    if name is None:
        return None
    _, _, size, field = TYPES[name]
    try:
        value = value.referenced_value() if is_reference else value
        for member in filter(None, field.split(".")):
            value = value[member]
        word = read_word(value, size)
    except gdb.error:  # optimized out, unreadable, or another type of the same name
        return None
    return None if word is None else (name, word)


def read_raw(name: str, value: gdb.Value) -> int:
    word = read_word(value, RAW[name][2])
    if word is None:
        raise gdb.GdbError(too_small(name))
    return word


def row_value(name: str, text: str) -> float:
    """Returns a row as a number, because an IDE would get text as an array of characters."""
    if text in ("true", "false"):
        return text == "true"
    return float(text) if name.endswith(("]", "value", "significand")) else int(text, 0)


class Number:
    def __init__(self, name: str, word: int) -> None:
        self._name, self._word = name, word

    def to_string(self) -> str:
        options = gdb.print_options() if hasattr(gdb, "print_options") else {}  # new in gdb 13
        return (bits if options.get("format") in ("x", "z") else summary)(self._name, self._word)


class NumberWithRows(Number):
    def children(self) -> list[tuple[str, float]]:
        found = rows(self._name, self._word)
        # To an IDE, gdb gives {...} in place of the summary of anything with children.
        if len(TYPES[self._name][1]) == 1:
            found.insert(0, ("value", summary(self._name, self._word)))
        return [(name, row_value(name, text)) for name, text in found]


class Bytes:
    """An array of a typedef of char, which gdb would print as a string."""

    def __init__(self, array: gdb.Value) -> None:
        self._array = array

    def display_hint(self) -> str:
        return "array"

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        return ((f"[{i}]", element) for i, element in enumerate(elements(self._array)))


def is_array_of_bytes(value_type: gdb.Type) -> bool:
    stored = value_type.strip_typedefs()
    if stored.code != gdb.TYPE_CODE_ARRAY or stored.sizeof == 0 or known_name(stored.target()) is None:
        return False
    element = stored.target().strip_typedefs()
    return element.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR) and int(element.sizeof) == 1


class RowsSetting(gdb.Parameter):  # type: ignore[misc]
    """When on, a narrow float has rows for its sign, class and bit fields, which an IDE can expand.
    When off, it is only a number, which keeps an array readable at the prompt."""

    set_doc = "Set whether narrow floats expand into rows."
    show_doc = "Show whether narrow floats expand into rows."

    def __init__(self) -> None:
        super().__init__("print narrow-rows", gdb.COMMAND_DATA, gdb.PARAM_BOOLEAN)


class Printer(gdb.printing.PrettyPrinter):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("narrow")
        self._rows = RowsSetting()

    def __call__(self, value: gdb.Value) -> Number | Bytes | None:
        found = recognize(value)
        if found is None:
            return Bytes(value) if is_array_of_bytes(value.type) else None
        return NumberWithRows(*found) if self._rows.value else Number(*found)


class Command(gdb.Command):  # type: ignore[misc]
    """Print a narrow float with its sign, class and bit fields.
    Usage: narrow [FORMAT] EXPRESSION
    With a FORMAT, such as bf16 or f16x2, it reads the low bits of an integer."""

    def __init__(self) -> None:
        super().__init__("narrow", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, expression: str, _from_tty: bool) -> None:
        if not expression:
            raise gdb.GdbError("Usage: narrow [FORMAT] EXPRESSION")
        raw, expression = cut_format(expression)
        try:
            value = gdb.parse_and_eval(expression)
            found = (raw, read_raw(raw, value)) if raw else recognize(value)
            print(expanded(*found) if found else value)
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None


gdb.printing.register_pretty_printer(None, Printer(), replace=True)
Command()
