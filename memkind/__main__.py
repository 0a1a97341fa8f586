import sys

from memkind.cli import main

sys.exit(main())
