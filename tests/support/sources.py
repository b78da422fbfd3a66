"""`exec` and `eval` whose functions have source, since one without it is never compiled."""

import itertools
import linecache

_names = (f"<generated {count}>" for count in itertools.count())


def _compiled(text, mode):
    name = next(_names)
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    return compile(text, name, mode, dont_inherit=True)


def defined(text, namespace):
    exec(_compiled(text, "exec"), namespace)
    return namespace


def evaluated(text, namespace):
    return eval(_compiled(text, "eval"), namespace)
