"""`python -m kourai_tui`."""

import sys

from kourai_tui.cli import main

sys.exit(main())
