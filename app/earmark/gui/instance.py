"""One window for one set of chats: a second launch hands its files to the first, and ends."""

import hashlib
import json
import os
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, Signal
from PySide6.QtNetwork import QLocalServer, QLocalSocket

from earmark.errors import EarmarkError
from earmark.paths import Paths, make_private

_ATTEMPTS, _ATTEMPT_MS = 40, 250


class Instance(QObject):
    launched_again = Signal(object)
    """With the paths that the other launch was given."""

    def __init__(self, paths: Paths) -> None:
        super().__init__()
        self._name = "earmark-" + hashlib.sha256(os.fsencode(paths.data)).hexdigest()[:16]
        self._lock = QLockFile(str(make_private(paths.data) / "window.lock"))
        self._lock.setStaleLockTime(0)  # stale means that its process has gone, whatever its age
        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)

    def claim(self, files: list[Path]) -> bool:
        """True for the first launch. Any other has handed `files` over when this returns."""
        for attempt in range(_ATTEMPTS):  # the other may be just starting, or just closing
            locked = self._lock.tryLock(_ATTEMPT_MS if attempt else 0)
            if locked or self._lock.error() != QLockFile.LockError.LockFailedError:
                QLocalServer.removeServer(self._name)
                self._server.listen(self._name)
                return True
            if self._hand_over(files):
                return False
        raise EarmarkError("Earmark is already running, but does not answer. Close it first.")

    def attend(self) -> None:
        """Start reporting other launches, beginning with any that came during this one's start."""
        self._server.newConnection.connect(self._accept)
        while self._server.hasPendingConnections():
            self._accept()

    def release(self) -> None:
        self._server.close()
        self._lock.unlock()

    def _hand_over(self, files: list[Path]) -> bool:
        socket = QLocalSocket()
        socket.connectToServer(self._name)
        if not socket.waitForConnected(_ATTEMPT_MS):
            return False
        socket.write(json.dumps([str(path) for path in files]).encode() + b"\n")
        while socket.bytesToWrite() and socket.waitForBytesWritten():
            pass
        return not socket.bytesToWrite()

    def _accept(self) -> None:
        socket = self._server.nextPendingConnection()
        # The other launch writes its one line as it connects, so this hardly waits.
        while not socket.canReadLine() and socket.waitForReadyRead(_ATTEMPT_MS):
            pass
        line = bytes(socket.readLine().data())
        socket.close()
        if line.endswith(b"\n"):
            self.launched_again.emit([Path(name) for name in json.loads(line)])
