"""usage: notes.py list"""

import sys

NOTES = ["call the plumber", "milk, eggs"]

if __name__ == "__main__":
    if sys.argv[1:] != ["list"]:
        sys.exit(__doc__)
    print("\n".join(NOTES))
