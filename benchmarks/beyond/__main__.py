"""Time semnet and JAX beyond the grid game, side by side: python -m benchmarks.beyond [simulation] [learning]"""

import os
import sys
import tempfile

from . import learning, simulation

PARTS = {"simulation": simulation.report, "learning": learning.report}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SEMNET_CACHE"] = cache  # So that semnet compiles from scratch, as JAX does.
        for name in sys.argv[1:] or PARTS:
            PARTS[name]()
            print()
