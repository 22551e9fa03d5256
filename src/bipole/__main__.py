"""`python -m bipole`, the same as the `bipole` command."""

from bipole.cli.app import main

if __name__ == "__main__":
    main()
