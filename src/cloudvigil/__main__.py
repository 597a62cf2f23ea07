"""`python -m cloudvigil`."""

from cloudvigil.cli.main import main

if __name__ == "__main__":
    main()
