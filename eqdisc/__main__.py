import sys

from eqdisc.cli import console

sys.exit(console())
