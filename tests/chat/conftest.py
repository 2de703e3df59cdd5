import pytest
from tests.scripted import Script, install_tiny

from earmark.chat.controller import Controller
from earmark.documents.document import Batch, Document, Page, Passage
from earmark.host.model import ModelHost
from earmark.paths import Paths
from earmark.settings import Settings
from earmark.storage.store import Store


class Desk:
    """One chat on the scripted runtime."""

    def __init__(self, replies=(), *, name="tiny", template=None, rewinds=True, **settings):
        self.paths = Paths.locate()
        install_tiny(self.paths, name, template=template)
        self.script = Script(replies, rewinds=rewinds)
        usual = {"system_prompt": "Be brief.", "grounding": "whole", "device": "cpu"}
        self.settings = Settings(**usual | settings)
        self.launch()
        self.id = self.store.create()

    def launch(self):
        """Start the app, or start it again."""
        self.store = Store(self.paths.database)
        self.host = ModelHost(self.paths, self.settings, self.script.start_engine)
        self.controller = Controller(self.store, self.host)

    @property
    def chat(self):
        return self.store.chat(self.id)

    def ask(self, question, **options):
        *_, reply = self.controller.ask(self.id, question, **options)
        return reply

    def idle(self, **options):
        return list(self.controller.read_ahead(self.id, **options))

    def attach(self, name, text, **fields):
        page = Page(None, text, passages=(Passage(0, len(text)),))
        document = Document(name, self.paths.data / name, str(hash(text)), (page,), **fields)
        self.controller.attach(self.id, Batch((document,)))


@pytest.fixture
def desk():
    return Desk
