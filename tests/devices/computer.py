"""A computer whose devices are scripted, and a process apart for those that are real."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor

from tests.library.folders import edit_json
from tests.scripted import Script, install_tiny

from earmark.chat.controller import Controller
from earmark.devices import HALF_GRAPH, Device
from earmark.engine import trials
from earmark.engine.messages import Ability, Generated
from earmark.errors import EarmarkError
from earmark.host.model import ModelHost
from earmark.paths import Paths
from earmark.settings import Settings
from earmark.storage.store import Store

NPU, GPU = Device("qnn", "npu"), Device("cuda", "gpu")
TEXT = list(b"The lease of the harbour office begins in April, and it ends in March")


class Computer:
    """`devices` maps each device to its probe's outcome: a mode, or an error."""

    def __init__(self, devices, *, variants=("cpu",), replies=(), wanted="auto", stored=False):
        self.devices, self.probes, self.launches = devices, [], []
        self.paths, self.script = Paths.locate(), Script(replies)
        self.settings = Settings(device=wanted, grounding="whole")
        self.sabotage = lambda engine: engine
        for variant in variants:
            self.install(variant)
        trials.find_devices, trials.probe = self._find, self._probe
        self.obstacles, self.layouts_tried = {}, []
        """For each layout, what its trial of saving gives or raises."""
        trials.probe_saving = self._probe_saving
        self.store = Store(self.paths.database if stored else None)
        self.chat = self.store.create()
        self.launch()

    def install(self, variant):
        folder = install_tiny(self.paths, "new").folder
        edit_json(
            folder / "earmark.json", lambda m: m.update(variants={variant: m["variants"]["cpu"]})
        )
        if variant != "cpu":
            (folder / HALF_GRAPH).unlink()
        shutil.move(folder, folder.with_name("tiny" if variant == "cpu" else f"tiny@{variant}"))

    def launch(self):
        self.host = ModelHost(self.paths, self.settings, self._start)
        self.controller = Controller(self.store, self.host)

    def ask(self, question="Where?"):
        *_, reply = self.controller.ask(self.chat, question)
        return reply

    def _find(self, provider, stop):
        return [device for device in self.devices if device.provider == provider] or None

    def _probe(self, launch, stop):
        self.probes.append(launch.target.device)
        if isinstance(outcome := self.devices[launch.target.device], Exception):
            raise outcome
        return Ability(outcome)

    def _probe_saving(self, launch, stop):
        self.layouts_tried.append(launch.target.ability.layout)
        if isinstance(outcome := self.obstacles.get(self.layouts_tried[-1]), Exception):
            raise outcome
        return outcome

    def _start(self, launch, stop):
        self.launches.append(launch)
        engine = self.script.start_engine(launch, stop)
        return self.sabotage(engine) if launch.target else engine


def crash_after(words):
    def sabotage(engine):
        run = engine.run

        def crashing(job, stop):
            left = words
            for event in run(job, stop):
                if isinstance(event, Generated) and (left := left - 1) < 0:
                    raise EarmarkError("The driver was reset.")
                yield event

        engine.run = crashing
        return engine

    return sabotage


def apart(function, *arguments):
    """Keeps a plugin's library out of the tests' own process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
