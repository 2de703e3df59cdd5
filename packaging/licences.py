"""Gathers the licences of whatever a build really holds. A file with no known owner stops it."""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from contents import Entry, is_from_system
from project import HERE, LICENCES, ROOT, WORK

_LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice|copyright", re.IGNORECASE)
_NOT_TEXT = {".py", ".pyc", ".pyi", ".so", ".pyd"}
_COMMON = Path("/usr/share/common-licenses")
_PUBLISHED = {
    "Apache-2.0": "https://www.apache.org/licenses/LICENSE-2.0.txt",
    "BSD": "https://raw.githubusercontent.com/sqlcipher/sqlcipher/master/LICENSE.md",
    "GPL-3": "https://www.gnu.org/licenses/gpl-3.0.txt",
    "LGPL-3": "https://www.gnu.org/licenses/lgpl-3.0.txt",
}
_PUBLIC_DOMAIN = "public domain"
_HEIC_LIBRARIES = ("libheif", "libde265")


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    terms: str
    texts: tuple[Path, ...]


def gather(entries: Iterable[Entry]) -> None:
    """For the files that PyInstaller has collected."""
    write(_components(entries), LICENCES)


def write(parts: Iterable[Component], folder: Path) -> None:
    """Write a folder for each component, and an index."""
    shutil.rmtree(folder, ignore_errors=True)
    rows = []
    for part in sorted(parts, key=lambda part: part.name.lower()):
        if not part.texts and part.terms != _PUBLIC_DOMAIN:
            sys.exit(f"{part.name} is in the bundle, but no text of its licence was found.")
        for text in part.texts:
            shared = os.path.commonpath([text.parent for text in part.texts])
            copy = folder / part.name / text.relative_to(shared)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, copy)
        rows.append(f"{part.name:<26}{part.version:<24}{part.terms}\n")
    preface = (HERE / "licences.txt").read_text(encoding="utf-8")
    (folder / "README.txt").write_text(f"{preface}\n{''.join(rows)}", encoding="utf-8")
    shutil.copyfile(ROOT / "LICENSE", folder / "LICENSE.txt")


def _components(entries: Iterable[Entry]) -> list[Component]:
    owners = {
        os.path.normpath(file.locate()): name
        for distribution in metadata.distributions()
        for name in [distribution.name]
        for file in distribution.files or ()
    }
    distributions, libraries = {"pyinstaller"}, set()  # PyInstaller's loader is the executable
    for name, source, kind in entries:
        path = Path(source)
        if kind == "SYMLINK" or source == "-" or path.name == "METADATA":
            continue  # a link, a namespace package or a version
        if owner := owners.get(os.path.normpath(source)):
            distributions.add(owner)
        elif is_from_system(source):
            libraries.add(path)
        elif not any(
            path.resolve().is_relative_to(Path(home).resolve())
            for home in (HERE, WORK, sys.base_prefix)
        ):
            sys.exit(f"{name} is in the bundle, but nothing says whose it is: {source}")
    system = {_debian_owner(library) for library in libraries}
    wheels = of_distributions(map(metadata.distribution, distributions))
    return [_python(), *wheels, *map(_debian_package, system)]


def of_conda_package(record: dict[str, Any]) -> Component:
    """`record` is its file in conda-meta."""
    folder = Path(record["extracted_package_dir"], "info", "licenses")
    texts = tuple(text for text in sorted(folder.rglob("*")) if text.is_file())
    terms = _PUBLIC_DOMAIN if record["license"] == "blessing" else record["license"]  # SQLite's
    return Component(record["name"], record["version"], terms, texts)


def of_distributions(distributions: Iterable[metadata.Distribution]) -> list[Component]:
    parts = list(map(_distribution, distributions))
    if any(part.name.replace("_", "-") == "pi-heif" for part in parts):
        # Its wheel names the two libraries that it carries, but lacks the text of their licence.
        texts = _standard_text("LGPL-3"), _standard_text("GPL-3")
        parts += (Component(name, "within pi-heif", "LGPL-3.0", texts) for name in _HEIC_LIBRARIES)
    if any(part.name == "sqlcipher3" for part in parts):
        parts.append(Component("SQLCipher", "within sqlcipher3", "BSD-3-Clause", (_sqlciphers(),)))
    return parts


def _sqlciphers() -> Path:
    """The wheel lacks SQLCipher's licence, which is the usual BSD one in Zetetic's name."""
    usual = _standard_text("BSD").read_text(encoding="utf-8")
    holder = re.compile(r"the (regents( of the university of california)?|university)", re.I)
    (licence := WORK / "LICENSE").write_text(holder.sub("Zetetic LLC", usual), encoding="utf-8")
    return licence


def _python() -> Component:
    places = (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix))
    texts = [text for place in places for text in place.glob("LICENSE.txt")]
    return Component("Python", platform.python_version(), "PSF-2.0", tuple(texts[:1]))


def _distribution(found: metadata.Distribution) -> Component:
    facts = found.metadata
    classes = [c for c in facts.get_all("Classifier") or () if c.startswith("License ::")]
    stated = (facts.get_all("License-Expression") or facts.get_all("License") or [""])[0].strip()
    if not stated or "\n" in stated or len(stated) > 80:  # some put the whole text there
        stated = ", ".join(c.rpartition(":: ")[2] for c in classes) or "see its folder"
    texts = [
        Path(file.locate())
        for file in found.files or ()
        if _LICENCE_FILE.search(str(file)) and file.suffix not in _NOT_TEXT
    ]
    texts = [text for text in texts if text.exists()]  # a part that is left out takes its own along
    if not texts and "LGPL-3.0" in stated:  # Qt's wheels hold none
        texts = [_standard_text("LGPL-3"), _standard_text("GPL-3")]
    elif not texts and "Apache" in stated:
        texts = [_standard_text("Apache-2.0")]
    return Component(found.name, found.version, stated, tuple(texts))


def _standard_text(name: str) -> Path:
    """Debian has these on disk. Elsewhere they come from their publishers."""
    if (_COMMON / name).exists():
        return _COMMON / name
    with urllib.request.urlopen(_PUBLISHED[name], timeout=60) as answer:
        (WORK / name).write_bytes(answer.read())
    return WORK / name


def _debian_owner(library: Path) -> str:
    if not shutil.which("dpkg-query"):
        sys.exit(f"The licence of {library} is found through dpkg: build on Debian or Ubuntu.")
    # A package may list it under /lib or /usr/lib, which are one folder.
    listed = _dpkg_query("--search", f"*/{library.parent.name}/{library.name}")
    return listed.partition(": ")[0]


def _debian_package(package: str) -> Component:
    name, version = package.partition(":")[0], _dpkg_query("-Wf", "${Version}", package)
    notice = Path("/usr/share/doc", name, "copyright")
    if not notice.exists():
        return Component(name, version, "", ())
    # The notice leaves out the common licences, and refers to Debian's copies of them.
    text = notice.read_text(encoding="utf-8")
    common = sorted(set(re.findall(rf"{_COMMON}/([\w.+-]*\w)", text)))
    whole = WORK / "notices" / name / "copyright"
    whole.parent.mkdir(parents=True, exist_ok=True)
    cited = [(_COMMON / c).read_text(encoding="utf-8") for c in common if (_COMMON / c).exists()]
    whole.write_text("\n\n".join([text, *cited]), encoding="utf-8")
    return Component(name, version, "see its folder", (whole,))


def _dpkg_query(*arguments: str) -> str:
    return subprocess.check_output(["dpkg-query", *arguments], text=True)
