#: Keeps a search from matching across two texts.
SEPARATOR = "\0\uffff"


def strings_in(value: object) -> list[str]:
    """Every string value in a JSON value."""
    found, items = [], [value]
    for item in items:
        if type(item) is str:
            found.append(item)
        elif type(item) is dict:
            items += item.values()
        elif type(item) is list:
            items += item
    return found


def all_text(value: object) -> str:
    """Every string value, as one text to search."""
    return SEPARATOR.join(strings_in(value))
