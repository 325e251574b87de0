"""Shows narrow floats as numbers in lldb. Written by `narrow debugger lldb`.

Load it with `command script import FILE.py`.
"""

from __future__ import annotations

import re
import struct

import lldb  # type: ignore[import-not-found]

from codes import RAW, TYPES, cut_format, expanded, low_bits, rows, summary, too_small

UNSIGNED = {
    1: lldb.eBasicTypeUnsignedChar,
    2: lldb.eBasicTypeUnsignedShort,
    4: lldb.eBasicTypeUnsignedInt,
    8: lldb.eBasicTypeUnsignedLongLong,
}


def known_name(value_type: lldb.SBType) -> str | None:
    """Returns the first name in a chain of typedefs that is in the table."""
    while value_type.GetUnqualifiedType().GetName() not in TYPES:
        if not value_type.IsTypedefType():
            return None
        value_type = value_type.GetTypedefedType()
    return str(value_type.GetUnqualifiedType().GetName())


def read_word(value: lldb.SBValue, size: int) -> int | None:
    error = lldb.SBError()
    if value.GetType().GetCanonicalType().GetTypeFlags() & (lldb.eTypeIsInteger | lldb.eTypeIsEnumeration):
        word = int(value.GetValueAsUnsigned(error))
        return word if error.Success() and value.GetByteSize() >= size else None
    data = value.GetData()
    if data.GetByteSize() != size:
        return None
    word = int(getattr(data, f"GetUnsignedInt{8 * size}")(error, 0))
    return word if error.Success() else None


def recognize(value: lldb.SBValue) -> tuple[str, int] | None:
    """Returns a value's name in the table and its bits, if it has both."""
    value = value.GetNonSyntheticValue()
    if value.GetType().IsReferenceType():
        value = value.Dereference().GetNonSyntheticValue()
    name = known_name(value.GetType())
    if name is None:
        return None
    _, _, size, field = TYPES[name]
    for member in filter(None, field.split(".")):
        value = value.GetChildMemberWithName(member).GetNonSyntheticValue()
    word = read_word(value, size)
    return None if word is None else (name, word)


def summarize(value: lldb.SBValue, _session: object) -> str:
    found = recognize(value)
    return summary(*found) if found else ""


def basic_value(parent: lldb.SBValue, name: str, basic: int, raw: bytes) -> lldb.SBValue:
    target, data = parent.GetTarget(), lldb.SBData()
    data.SetData(lldb.SBError(), raw, lldb.eByteOrderLittle, target.GetAddressByteSize())
    return parent.CreateValueFromData(name, data, target.GetBasicType(basic))


def bits_value(parent: lldb.SBValue, type_name: str, word: int) -> lldb.SBValue:
    size = TYPES[type_name][2]
    return basic_value(parent, "bits", UNSIGNED[size], low_bits(word, 8 * size).to_bytes(size, "little"))


def row_value(parent: lldb.SBValue, name: str, text: str) -> lldb.SBValue:
    """Returns a row as a value of a basic type, which is the only form in which lldb shows one."""
    if text in ("true", "false"):
        basic, raw = lldb.eBasicTypeBool, struct.pack("<?", text == "true")
    elif name.endswith("]"):
        basic, raw = lldb.eBasicTypeFloat, struct.pack("<f", float(text))
    elif name.endswith("significand"):
        basic, raw = lldb.eBasicTypeDouble, struct.pack("<d", float(text))
    elif name.endswith("bits"):
        basic, raw = lldb.eBasicTypeUnsignedInt, struct.pack("<I", int(text, 16))
    else:
        basic, raw = lldb.eBasicTypeInt, struct.pack("<i", int(text))
    row = basic_value(parent, name, basic, raw)
    if name.endswith("bits"):
        row.SetFormat(lldb.eFormatHex)
    return row


class Rows:
    """The children of a narrow float. One that cannot be read as such keeps its own."""

    def __init__(self, value: lldb.SBValue, _session: object) -> None:
        self.value = value
        self.rows: list[tuple[str, str]] = []
        self.bits: lldb.SBValue | None = None

    def update(self) -> bool:
        found = recognize(self.value)
        self.rows = rows(*found) if found else []
        self.bits = bits_value(self.value, *found) if found else None
        return False  # the children are stale at the next stop

    def get_value(self) -> lldb.SBValue | None:
        """Returns the bits, which the prompt shows only when it is given a format, as by p/x."""
        return self.bits  # lldb takes no reference of its own, and would crash on a value that was not kept

    def has_children(self) -> bool:
        return True

    def num_children(self) -> int:
        return len(self.rows) or int(self.value.GetNumChildren())

    def get_child_at_index(self, index: int) -> lldb.SBValue:
        if index < len(self.rows):
            return row_value(self.value, *self.rows[index])
        return self.value.GetChildAtIndex(index - len(self.rows))

    def get_child_index(self, name: str) -> int:
        names = [row_name for row_name, _ in self.rows]
        return names.index(name) if name in names else -1


def command(
    _debugger: lldb.SBDebugger,
    expression: str,
    context: lldb.SBExecutionContext,
    result: lldb.SBCommandReturnObject,
    _session: object,
) -> None:
    """Print a narrow float with its sign, class and bit fields. Usage: narrow [FORMAT] EXPRESSION

    With a FORMAT, such as bf16 or f16x2, it reads the low bits of an integer.
    """
    if not expression:
        result.SetError("usage: narrow [FORMAT] EXPRESSION")
        return
    raw, expression = cut_format(expression)
    frame = context.GetFrame()
    # lldb compiles expressions as C++, so in Rust and Go only a path such as a.b[3] works.
    value = frame.GetValueForVariablePath(expression)
    if value.GetError().Fail():
        value = (frame if frame.IsValid() else context.GetTarget()).EvaluateExpression(expression)
    if value.GetError().Fail():
        result.SetError(value.GetError())
        return
    if not raw:
        found = recognize(value)
        result.AppendMessage(expanded(*found) if found else str(value))
    elif (word := read_word(value.GetNonSyntheticValue(), RAW[raw][2])) is None:
        result.SetError(too_small(raw))
    else:
        result.AppendMessage(expanded(raw, word))


def __lldb_init_module(debugger: lldb.SBDebugger, _session: object) -> None:
    category = debugger.CreateCategory("narrow")
    options = lldb.eTypeOptionCascade | lldb.eTypeOptionSkipPointers
    # With its children hidden, an array reads as numbers at the prompt. An IDE can still expand them.
    brief = options | lldb.eTypeOptionHideChildren | lldb.eTypeOptionHideValue
    for name, (_, _, size, field) in TYPES.items():
        specifier = lldb.SBTypeNameSpecifier(name)
        category.AddTypeSummary(specifier, lldb.SBTypeSummary.CreateWithFunctionName(f"{__name__}.summarize", brief))
        category.AddTypeSynthetic(specifier, lldb.SBTypeSynthetic.CreateWithClassName(f"{__name__}.Rows", options))
        category.AddTypeFormat(specifier, lldb.SBTypeFormat(lldb.eFormatHex, options))  # for the bits that an IDE shows
        if size == 1 and not field:  # perhaps a typedef of char, an array of which lldb would print as a string
            arrays = lldb.SBTypeNameSpecifier(rf"^(const |volatile )*{re.escape(name)} ?\[[0-9]+\]$", True)
            category.AddTypeSummary(arrays, lldb.SBTypeSummary.CreateWithSummaryString("size=${var%#}", options))
    category.SetEnabled(True)
    debugger.HandleCommand(f"command script add --overwrite --function {__name__}.command narrow")
