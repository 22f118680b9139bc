"""``python -m cardionb``."""

import sys

from cardionb.cli.main import main

sys.exit(main())
