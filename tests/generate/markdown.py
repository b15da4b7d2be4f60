"""Pieces of Markdown that several kinds of output share."""

NOTICE = "<!-- Written by `python -m tests.generate`. Change the source, not this file. -->"


def table(header, rows):
    def line(cells):
        return "| " + " | ".join(str(cell).replace("|", "\\|").replace("\n", " ") for cell in cells) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def code(values):
    return ", ".join(f"`{value}`" for value in values)


def page(title, *blocks):
    return "\n\n".join([NOTICE, f"# {title}", *blocks]) + "\n"
