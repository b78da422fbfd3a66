"""Try the stateful programs of a range of seeds, each with exits or a break forced into it."""

import argparse
import signal
import sys
import traceback

from .forcing import MODES, Verdict, examine_seed
from .programs import source_of

MOST_SECONDS = 20


class Hang(BaseException):
    """No handler in the compiler takes it for a break."""


def give_up(*_):
    raise Hang(f"over {MOST_SECONDS} s of processor time")


def start_timer():
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)


signal.signal(signal.SIGPROF, give_up)
parser = argparse.ArgumentParser(prog="python -m exits", description=__doc__)
parser.add_argument("first", type=int, help="the first seed")
parser.add_argument("count", type=int, nargs="?", default=1, help="how many programs")
parser.add_argument("--mode", choices=MODES, default="exits")
parser.add_argument("--show", action="store_true", help="print each program that differs")
options, verdicts = parser.parse_args(), []
for seed in range(options.first, options.first + options.count):
    try:
        verdicts.append(examine_seed(seed, options.mode, start_timer))
    except (Exception, Hang):
        verdicts.append(Verdict(traceback.format_exc(-3), False, 0))
    if difference := verdicts[-1].difference:
        print(f"# seed {seed} DIFFERS: {difference}", source_of(seed) * options.show, flush=True)
signal.setitimer(signal.ITIMER_PROF, 0)
differing, whole = sum(bool(x.difference) for x in verdicts), sum(x.is_whole for x in verdicts)
exits = sum(each.exits for each in verdicts)
print(f"# of {len(verdicts)}, {differing} differ and {whole} compiled whole; {exits} exits")
sys.exit(bool(differing))
