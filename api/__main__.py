"""`python -m stridewise` is the `stridewise` command."""

from ._cli import main

raise SystemExit(main())
