import contextlib
import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import openai
import pytest
from tests.scripted import Script, install_tiny

from earmark.answer.pipeline import Pipeline
from earmark.host.model import ModelHost
from earmark.paths import Paths
from earmark.server.access import LOOPBACK, Access
from earmark.server.backend import Backend
from earmark.server.documents import ServedDocuments
from earmark.server.service import Service
from earmark.settings import Settings


class Served:
    """The server on the scripted runtime. The model's thread works only while `gate` is set."""

    def __init__(self, stack, replies=(), *, key=None, batch=None, template=None, **settings):
        self.paths, self.script, self.log = Paths.locate(), Script(replies), []
        install_tiny(self.paths, template=template)
        self.gate = threading.Event()
        self.gate.set()
        host = ModelHost(self.paths, Settings(**settings), self.script.start_engine)
        pipeline = stack.enter_context(contextlib.closing(Pipeline(host, index_on_disk=False)))
        owner = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(self.gate.set)

        def lend(work):
            owner.submit(lambda: self.gate.wait() and work(pipeline, bool))

        backend = Backend(lend, lambda: "tiny", self.log.append, batch and ServedDocuments(batch))
        self.service = Service(Access(LOOPBACK, 0, key), backend)
        stack.callback(self.service.close)
        self.port = urlsplit(self.service.url).port
        self.client = stack.enter_context(client_for(self.service.url, key or "none"))

    def ask(self, content="Hello", **options):
        options.setdefault("messages", [{"role": "user", "content": content}])
        return self.client.chat.completions.create(**{"model": "tiny"} | options)

    def begin(self, body=None, path="/v1/chat/completions", method="POST", **headers):
        connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=30)
        connection.request(method, path, json.dumps(body) if type(body) is dict else body, headers)
        return connection

    def raw(self, *arguments, **options):
        with contextlib.closing(self.begin(*arguments, **options)) as connection:
            answer = connection.getresponse()
            return answer.status, answer.read()

    def wait_for_requests(self, count):
        deadline = time.monotonic() + 30
        while json.loads(self.raw(None, "/health", "GET")[1])["requests"] != count:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def client_for(url, key="none"):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=url, api_key=key, max_retries=0, http_client=direct)


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda *replies, **options: Served(stack, replies, **options)
