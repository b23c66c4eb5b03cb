"""What the other interpreter runs: it answers each JSON line on standard input with one.

Its argument is a script that defines `answer(request)`. It must suit Python 3.11.
"""

import json
import os
import runpy
import sys


def main() -> None:
    # A backend may read standard input and write standard output, so the talk moves off them.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    answer = runpy.run_path(sys.argv[1])["answer"]
    for line in requests:
        try:
            reply = {"answer": answer(json.loads(line))}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
