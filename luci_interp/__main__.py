import sys

from luci_interp.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
