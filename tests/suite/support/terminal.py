"""Runs a command at a terminal and types answers: terminal.py ANSWER,ANSWER COMMAND...

Each `[y/N]` takes the next answer. An empty one types nothing.
"""

import os
import pty
import sys

answers = sys.argv[1].split(",")
child, terminal = pty.fork()
if child == 0:
    os.execvp(sys.argv[2], sys.argv[2:])
screen = b""
asked = 0
while True:
    try:
        more = os.read(terminal, 65536)
    except OSError:  # how Linux reports that the other end has closed
        break
    if not more:
        break
    screen += more
    if screen.count(b"[y/N]") > asked:
        if asked < len(answers) and answers[asked]:
            os.write(terminal, answers[asked].encode() + b"\n")
        asked += 1
sys.stdout.buffer.write(screen)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
