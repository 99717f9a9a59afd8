import sys

from tfdyno.cli import main

sys.exit(main())
