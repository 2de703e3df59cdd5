"""Drives a window as its user would: by what is on the screen, with clicks and keys."""

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QAction, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QFileDialog, QLabel, QWidget

PATIENCE_MS = 30_000


class User:
    def __init__(self, qtbot, window):
        self.qtbot, self.window, self.page = qtbot, window, window.chat_page
        self.editor = self.page.composer.editor

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)
        return condition()

    def all(self, kind, within=None):
        return [each for each in (within or self.window).findChildren(kind) if each.isVisible()]

    def named(self, name, within=None, kind=QWidget):
        return [each for each in self.all(kind, within) if each.accessibleName() == name]

    def field(self, name):
        """A control of the open dialog, on whichever tab."""
        return next(w for w in self.dialog().findChildren(QWidget) if w.accessibleName() == name)

    def words(self, within=None):
        return "\n".join(label.text() for label in self.all(QLabel, within))

    def sees(self, text, within=None):
        def check():
            assert text in self.words(within), self.words(within)

        self.qtbot.waitUntil(check, timeout=PATIENCE_MS)
        return True

    def click(self, name, within=None):
        def enabled():
            return [each for each in self.named(name, within, QAbstractButton) if each.isEnabled()]

        self.wait(enabled)
        QApplication.processEvents()  # until it is laid out, there is nothing to hit
        button = self.wait(enabled)[0]
        self.qtbot.mouseClick(button, Qt.MouseButton.LeftButton)

    def menu(self, text):
        actions = self.window.findChildren(QAction)
        next(action for action in actions if action.text().replace("&", "") == text).trigger()

    def dialog(self):
        return self.wait(lambda: self.all(QDialog))[0]

    def choose_file(self, path):
        dialog = self.wait(lambda: self.all(QFileDialog))[0]
        dialog.findChild(QWidget, "fileNameEdit").setText(str(path))
        dialog.accept()

    def send(self, question):
        self.editor.replace_text(question)
        self.qtbot.keyClick(self.editor, Qt.Key.Key_Return)

    def ask(self, question):
        self.send(question)
        return self.answered()

    def answered(self):
        self.wait(lambda: not self.window.conversation.live)
        QApplication.processEvents()  # a layout shows its new widgets on the next pass
        return self.turn(len(self.window.conversation.turns))

    def turn(self, number):
        return self.wait(lambda: [v for v in self.page.transcript.views if v.number == number])[0]

    def transcript(self):
        turns = map(self.turn, range(1, len(self.window.conversation.turns) + 1))
        return [(turn.question.toPlainText(), turn.reply.toPlainText()) for turn in turns]

    def drop(self, *paths, wait=True):
        files = QMimeData()
        files.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        held = (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
        how = (Qt.DropAction.CopyAction, files, *held)
        QApplication.sendEvent(self.page, QDragEnterEvent(QPointF(300, 200), *how))
        QApplication.sendEvent(self.page, QDropEvent(QPointF(300, 200), *how))
        if wait:
            self.wait(lambda: not self.window.conversation.importer.busy)

    def chats(self):
        rows = map(self.window.sidebar.list.item, range(self.window.sidebar.list.count()))
        return [row.text() for row in rows if row.flags() & Qt.ItemFlag.ItemIsSelectable]

    def open_chat(self, title):
        self.wait(lambda: title in self.chats())
        chats = self.window.sidebar.list
        place = chats.visualItemRect(chats.findItems(title, Qt.MatchFlag.MatchExactly)[0])
        self.qtbot.mouseClick(chats.viewport(), Qt.MouseButton.LeftButton, pos=place.center())
