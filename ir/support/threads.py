"""What changes where Python has no GIL."""

import sys

IS_FREE_THREADED = "free-threading build" in sys.version
# What every call writes is striped: it has copies, each on its own cache line, and a thread writes
# only one. Otherwise the line would pass from core to core, which takes as long as a small call.
STRIPES = 16 if IS_FREE_THREADED else 1
STRIPE_WORDS = 16
