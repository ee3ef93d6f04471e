"""Runs a command at a terminal and holds a dialogue with it: dialogue.py '[[WORDS, KEYS], ...]' HOME COMMAND...

The keys of each pair are typed once its words have appeared, and the command reads single keys.
"""

import json
import os
import pty
import sys
import termios
import time

dialogue = json.loads(sys.argv[1])
child, terminal = pty.fork()
if child == 0:
    os.execvpe(sys.argv[3], sys.argv[3:], {**os.environ, "HOME": sys.argv[2]})
unread = b""
while True:
    try:
        more = os.read(terminal, 65536)
    except OSError:  # how Linux reports that the other end has closed
        break
    if not more:
        break
    sys.stdout.buffer.write(more)
    sys.stdout.flush()
    unread += more
    while dialogue and dialogue[0][0].encode() in unread:
        words, keys = dialogue.pop(0)
        unread = unread.split(words.encode(), 1)[1]
        while keys and termios.tcgetattr(terminal)[3] & termios.ICANON:
            time.sleep(0.01)
        os.write(terminal, keys.encode())
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
