"""Time semnet and its peers on exact problems, side by side: python -m benchmarks.exact [qre|responses|diagrams]"""

import sys

from . import diagrams, qre, responses

if __name__ == "__main__":
    parts = {"qre": qre, "responses": responses, "diagrams": diagrams}
    for name in sys.argv[1:] or parts:
        parts[name].compare()
