"""Adds the command `narrow` to Delve. Written by `narrow debugger delve`; load it with `source FILE.star`."""

load("codes.py", "FORMATS", "RAW", "TYPES", "cut_format", "expanded", "low_bits", "number", "summary", "too_small")

# Enough to load all of one narrow float, and the header of an array.
WHOLE = {"FollowPointers": True, "MaxVariableRecurse": 4, "MaxArrayValues": 8, "MaxStructFields": -1}

# Delve reads no more memory than this at once.
BYTES_AT_ONCE = 1000


def member(variable, name):
    found = [child for child in variable.Children if child.Name == name]
    return found[0] if found else None


def leaves(variable):
    """Returns what a variable holds below its structs and arrays, in order."""
    if variable.Kind not in ("struct", "array") or variable.Unreadable or len(variable.Children) != variable.Len:
        return [variable]
    return [leaf for child in variable.Children for leaf in leaves(child)]


def read_word(variable, size):
    """Joins the integers of a variable by their offsets, as Delve does not tell their sizes."""
    word = None
    for leaf in leaves(variable):
        shift = 8 * (leaf.Addr - variable.Addr)
        if leaf.Kind not in ("int", "uint") or leaf.Unreadable or shift >= 8 * size:
            return None
        word = low_bits(word or 0, shift) | leaf.Value << shift
    return word


def loaded(variable):
    """Returns a variable with its members, if it is one of ours that lay beyond Delve's limits."""
    ours = variable.Type in TYPES or variable.Type == ARRAY
    if ours and variable.Kind == "struct" and variable.Addr and not variable.Unreadable:
        return eval(None, variable.Expr, WHOLE).Variable
    return variable


def recognize(variable):
    """Returns a variable's name in the table and its bits, if it has both."""
    name = variable.Type
    if name not in TYPES:
        return None
    _, _, size, field = TYPES[name]
    for step in field.split(".") if field else []:
        variable = variable and member(variable, step)
    word = variable and read_word(variable, size)
    return None if word == None else (name, word)


def listing(items, length):
    return ", ".join(items + (["...+%d more" % (length - len(items))] if length > len(items) else []))


def packed_array(variable):
    """Returns the elements of a narrow.Array, or None if its format is not in the table."""
    spec = member(variable, "format").Children[0].Children
    if not spec or not spec[0].Addr:
        return None
    name = eval(None, spec[0].Expr + ".Layout.Name").Variable.Value
    if name not in FORMATS:
        return None
    f, length = FORMATS[name], member(variable, "n").Value
    count = min(length, default_load_config().MaxArrayValues)
    start, size = member(variable, "bytes").Base, (count * f["storage"] + 7) // 8
    data = []
    for offset in range(0, size, BYTES_AT_ONCE):
        data.extend(examine_memory(start + offset, min(size - offset, BYTES_AT_ONCE)).Mem)
    items = []
    for i in range(count):
        first = i * f["storage"] + f["padding"]
        word = 0
        for byte in reversed(data[first // 8 : (first + f["width"] + 7) // 8]):
            word = word << 8 | byte
        items.append(number(f, low_bits(word >> first % 8, f["width"])))
    return "%s [%s]" % (name, listing(items, length))


def show(variable):
    """Returns a variable on one line, with each narrow float in it as a number."""
    variable = loaded(variable)
    found = recognize(variable)
    if found:
        return summary(*found)
    children, kind = list(variable.Children), variable.Kind
    if kind in ("slice", "map") and variable.Len == 0 and not variable.Unreadable:
        return "[]"
    plain = variable.Unreadable or not children
    if not plain and variable.Type == ARRAY:
        text = packed_array(variable)
        if text:
            return text
    if plain or kind not in ("ptr", "interface", "array", "slice", "map", "struct"):
        return str(variable)[len("Variable<") : -1]
    if kind in ("ptr", "interface"):
        if not children[0].Addr:
            return "nil"
        if children[0].OnlyAddr:
            return "0x%x" % children[0].Addr
        return ("*" if kind == "ptr" else "") + show(children[0])
    items = [show(child) for child in children]
    if kind == "struct":
        items = [child.Name + ": " + item for child, item in zip(children, items)]
        return "{" + listing(items, variable.Len) + "}"
    if kind == "map":
        items = [key + ": " + item for key, item in zip(items[::2], items[1::2])]
    return "[" + listing(items, variable.Len) + "]"


def command_narrow(args):
    """Print a value with its narrow floats as numbers: narrow [[<format>] <expression>]"""
    if not args.strip():
        for variable in list(function_args().Args) + list(local_vars().Variables):
            print(variable.Name + " = " + show(variable))
        return
    raw, expression = cut_format(args)
    variable = loaded(eval(None, expression).Variable)
    if raw:
        word = read_word(variable, RAW[raw][2])
        print(too_small(raw) if word == None else expanded(raw, word))
        return
    found = recognize(variable)
    print(expanded(*found) if found else show(variable))
