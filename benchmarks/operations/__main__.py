"""Run `python -m benchmarks.operations`."""

from benchmarks.operations.report import main

main()
