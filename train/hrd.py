import sys

from boneax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["hrd", *sys.argv[1:]]))
