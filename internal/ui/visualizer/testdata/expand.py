"""Expands arrays in lldb through the calls that an IDE makes."""


def arrays(target, count):
    lines = ["----"]
    for i in range(count):
        for element in target.FindFirstGlobalVariable(f"a{i}"):
            lines.append(str(element.GetSummary()))
            lines.extend(f"  {row.GetName()} = {row.GetValue()}" for row in element)
    print("\n".join([*lines, "----"]))
