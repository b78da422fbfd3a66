"""Reading what `explain` and `profile` print."""

import inspect


def section(text, title):
    """The rows under the first heading that starts with a title."""
    paragraph = next(each for each in text.split("\n\n")[1:] if each.startswith(title))
    return [row.strip() for row in paragraph.splitlines()[1:]]


def line_of(function, words):
    lines, first = inspect.getsourcelines(function)
    return first + next(k for k, line in enumerate(lines) if words in line)
