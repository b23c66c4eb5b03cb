import sys

from eqdisc.cli import main

sys.exit(main())
