"""The real window on the real engine, kept at work until it is killed, or has its replies.

It prints each question once Send has taken it, and each reply once the window has shown its end.
"""

import itertools
import json
import sys
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from earmark.gui.state.workspace import Workspace
from earmark.gui.window import Window
from earmark.paths import Paths

life, folder, wanted = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
app = QApplication(["earmark"])
window = Window(Paths.locate())
window.furnish(Workspace(Paths.locate()))
conversation, numbers = window.conversation, itertools.count()


def go_on():
    if conversation.live:
        return
    if (number := next(numbers)) and (turn := conversation.turns[-1]).finish:
        print(json.dumps(["answered", turn.question, turn.text]), flush=True)
    if number == wanted:
        timer.stop()
        window.close()
        app.quit()
        return
    if number % 4 == 0:
        document = folder / f"{life}-{number}.txt"
        document.write_text(f"Clause {life}.{number} stands.\n\n" * 40)
        window.open_documents([document])
    question = f"Question {number} of life {life}?"
    window.chat_page.composer.editor.replace_text(question)
    window.chat_page.send()
    print(json.dumps(["sent", question, None]), flush=True)


timer = QTimer(interval=5)
timer.timeout.connect(go_on)
timer.start()
window.show()
app.exec()
