"""Runs the HTTP server on a thread of its own, and shuts it down."""

import asyncio
import threading
from concurrent.futures import Future

from earmark.server.access import Access
from earmark.server.backend import Backend
from earmark.server.queue import RequestQueue

_GOODBYE_SECONDS = 1


class Service:
    """Listens from when it is made. Raises `EarmarkError` if it cannot."""

    def __init__(self, access: Access, backend: Backend) -> None:
        self._access, self._backend = access, backend
        self._socket = access.listen()
        self.url = access.url(self._socket.getsockname()[1])
        self._closing: Future[None] = Future()
        self._thread = threading.Thread(target=self._run, name="earmark-server", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Requests in hand are stopped and told so. It does not wait for the model's thread."""
        if not self._closing.done():
            self._closing.set_result(None)
        self._thread.join()

    def _run(self) -> None:
        with self._socket:
            asyncio.run(self._serve())

    async def _serve(self) -> None:
        # Imported here, so that the window never waits for them.
        import uvicorn

        from earmark.server.routes import Routes

        queue = RequestQueue(self._backend)
        config = uvicorn.Config(
            Routes(self._access, self._backend, queue),
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",  # its own lines quote what clients send
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GOODBYE_SECONDS,
        )
        server = uvicorn.Server(config)

        def end(_: object) -> None:
            queue.close()
            server.should_exit = True

        asyncio.wrap_future(self._closing).add_done_callback(end)
        await server.serve([self._socket])
