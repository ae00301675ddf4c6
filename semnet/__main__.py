"""Run the command line as `python -m semnet`."""

from semnet.cli import main

if __name__ == "__main__":
    main()
