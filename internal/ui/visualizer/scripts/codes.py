# The decoder that the scripts for gdb, lldb and Delve share. It keeps to what Python and Starlark have in common.
# The lines at the end of each script fill its tables.

FORMATS: dict[str, dict[str, int]] = {}

# For each type's name: its format, the lowest bit of each of its codes, the bytes that hold them, and their member.
TYPES: dict[str, tuple[str, list[int], int, str]] = {}

# The same for the ways to read a plain integer, under names such as "raw f16x2".
RAW: dict[str, tuple[str, list[int], int, str]] = {}

FLOAT32_PRECISION = 24
FLOAT32_LOWEST_BIT = -149


def low_bits(n: int, count: int) -> int:
    return n & ((1 << count) - 1)


def power_of_ten(n: int) -> int:
    return int("1" + "0" * n)


def split(f: dict[str, int], code: int) -> tuple[str, bool, int, int]:
    """Returns the class, sign, significand and exponent. The significand counts in units of the last bit."""
    negative = code & f["sign"] != 0
    magnitude = code & ~f["sign"]
    if f["nan_is_negative_zero"] and code == f["sign"]:
        return "nan", False, 0, 0
    if f["fixed"]:
        return "normal" if code else "zero", negative, f["sign"] - magnitude if negative else code, f["min_exponent"]
    if magnitude > f["max_finite"]:
        return "inf" if magnitude == f["inf"] else "nan", negative, 0, 0
    if magnitude < f["min_normal"]:
        return "subnormal" if magnitude else "zero", negative, magnitude, f["min_exponent"]
    point = f["fraction_bits"]
    return "normal", negative, 1 << point | low_bits(magnitude, point), (magnitude >> point) - f["bias"]


def shortest_digits(significand: int, exponent: int) -> tuple[str, int]:
    """Returns the fewest digits that identify significand * 2^exponent as a float32, and the first one's place."""
    smallest = 1 << (FLOAT32_PRECISION - 1)
    while significand < smallest and exponent > FLOAT32_LOWEST_BIT:
        significand, exponent = significand * 2, exponent - 1
    # Count in a decimal place so fine that a quarter of the last bit is a whole number.
    places = max(2 - exponent, 0)
    quarter = (power_of_ten(places) >> places) << max(exponent - 2, 0)
    value, odd = 4 * significand * quarter, significand & 1
    low = value - (1 if significand == smallest and exponent > FLOAT32_LOWEST_BIT else 2) * quarter + odd
    high = value + 2 * quarter - odd
    unit = power_of_ten(len(str(high)) - 1)
    while high // unit * unit < low:
        unit //= 10
    nearest = value // unit
    if 2 * (value % unit) + nearest % 2 > unit or nearest * unit < low:
        nearest += 1
    return str(nearest).rstrip("0"), len(str(nearest * unit)) - 1 - places


def number(f: dict[str, int], code: int) -> str:
    """Returns the value of a code, as a float32 prints."""
    kind, negative, significand, exponent = split(f, code)
    sign = "-" if negative else ""
    if not significand:
        return {"nan": "nan", "inf": sign + "inf", "zero": sign + "0"}[kind]
    digits, place = shortest_digits(significand, exponent - f["fraction_bits"])
    suffix = ""
    if place < -4 or place > 5:
        suffix = ("e-" if place < 0 else "e+") + ("0" + str(max(place, -place)))[-2:]
        place = 0
    digits = "0" * -place + digits + "0" * (place + 1 - len(digits))
    whole = max(place, 0) + 1
    return sign + (digits[:whole] + "." + digits[whole:]).rstrip(".") + suffix


def code_rows(f: dict[str, int], code: int) -> list[tuple[str, str]]:
    kind, negative, significand, exponent = split(f, code)
    finite = kind not in ("inf", "nan")
    point = f["fraction_bits"]
    scaled = significand / (1 << point) if low_bits(significand, point) else significand >> point
    every_row = [
        ("negative", negative),
        ("nan", kind == "nan"),
        ("finite", finite),
        ("normal", kind == "normal"),
        ("bits", "0x" + ("0000000%x" % code)[-((f["width"] + 3) // 4) :]),
        ("exponent", exponent if finite else None),
        ("biased_exponent", low_bits(code >> point, f["exponent_bits"])),
        ("significand", scaled if finite else None),
        ("fraction", low_bits(code, point)),
    ]
    return [(name, str(value).lower()) for name, value in every_row if value != None]


def cut_format(arguments: str) -> tuple[str, str]:
    """Splits "f16x2 reg" into a name in RAW and the expression. The name is empty if no format comes first."""
    first, _, rest = arguments.strip().partition(" ")
    format_name, x, count = first.partition("x")
    name = "raw " + ("e4m3fn" + x + count if format_name == "e4m3" else first)
    return (name, rest) if name in RAW and rest else ("", arguments)


def too_small(name: str) -> str:
    return "%s needs an integer of %d bits or more" % (name[len("raw ") :], 8 * RAW[name][2])


def unpack(type_name: str, word: int) -> tuple[dict[str, int], list[int]]:
    format_name, shifts, _, _ = TYPES.get(type_name) or RAW[type_name]
    f = FORMATS[format_name]
    return f, [low_bits(word >> shift, f["width"]) for shift in shifts]


def bits(type_name: str, word: int) -> str:
    """Returns the codes in hexadecimal, laid out as summary lays out the values."""
    f, codes = unpack(type_name, word)
    text = ", ".join([dict(code_rows(f, code))["bits"] for code in codes])
    return text if len(codes) == 1 else "(" + text + ")"


def summary(type_name: str, word: int) -> str:
    f, codes = unpack(type_name, word)
    text = ", ".join([number(f, code) for code in codes])
    return text if len(codes) == 1 else "(" + text + ")"


def rows(type_name: str, word: int) -> list[tuple[str, str]]:
    """Returns the name and text of each row of the expanded form."""
    f, codes = unpack(type_name, word)
    if len(codes) == 1:
        return code_rows(f, codes[0])
    found = []
    for i, code in enumerate(codes):
        found.append(("[%d]" % i, number(f, code)))
        found.extend([("[%d].%s" % (i, name), text) for name, text in code_rows(f, code)])
    return found


def expanded(type_name: str, word: int) -> str:
    return "\n".join([summary(type_name, word)] + ["  %s = %s" % row for row in rows(type_name, word)])
