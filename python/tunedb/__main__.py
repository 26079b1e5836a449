"""`python -m tunedb`."""

import sys

from ._commands import main

sys.exit(main())
