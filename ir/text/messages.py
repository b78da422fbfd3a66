"""Error messages quote their input, which can be of any length."""

LONGEST_WORD = 200
LONGEST_MESSAGE = 1000


def abridged(message: str) -> str:
    """One line that a terminal can show, without the middle of whatever is too long."""
    words = (_ends(word, LONGEST_WORD) for word in message.split())
    line = _ends(" ".join(words), LONGEST_MESSAGE)
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in line)


def _ends(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}...{text[-most // 4 :]}"
