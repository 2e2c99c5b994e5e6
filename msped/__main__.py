"""``python -m msped``."""

from msped.app import main

main()
