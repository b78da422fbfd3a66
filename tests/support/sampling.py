"""Long lists of cases, of which only the thorough profile runs all."""

from hypothesis import settings


def quick_or_all(quick, others):
    is_thorough = settings().max_examples >= settings.get_profile("thorough").max_examples
    return list(dict.fromkeys([*quick, *others])) if is_thorough else quick
