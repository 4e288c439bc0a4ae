"""`python -m planfold.cli`."""

import sys

from .main import main

sys.exit(main())
