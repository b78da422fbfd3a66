"""MHLO, and the CHLO functions that go with it. StableHLO's specification is the definition."""

from .contraction import *  # noqa: F403
from .control import *  # noqa: F403
from .elementwise import *  # noqa: F403
from .host import *  # noqa: F403
from .indexed import *  # noqa: F403
from .linalg import *  # noqa: F403
from .movement import *  # noqa: F403
from .random import *  # noqa: F403
from .reduction import *  # noqa: F403
from .slicing import *  # noqa: F403
from .sorting import *  # noqa: F403
from .windows import *  # noqa: F403
