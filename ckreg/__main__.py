"""`python -m ckreg`, which is also what `torchrun -m ckreg` starts."""

from ckreg.cli import main

if __name__ == "__main__":
    main()
