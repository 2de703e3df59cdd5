"""Compiles launcher.c into the Windows app's two programs, with their icon and version."""

import re
import struct
import subprocess
import sys
from pathlib import Path

import icons
from project import HERE, VERSION, WORK

_ICON, _ICON_GROUP, _VERSION, _MANIFEST = 3, 14, 16, 24
_ENGLISH, _UTF_16 = 0x0409, 0x04B0
# The long number means Windows 10 and 11. Without it, Windows calls itself 8.
_MANIFEST_TEXT = """<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<assembly xmlns="urn:schemas-microsoft-com:asm.v1" manifestVersion="1.0">
  <trustInfo xmlns="urn:schemas-microsoft-com:asm.v3"><security><requestedPrivileges>
    <requestedExecutionLevel level="asInvoker" uiAccess="false"/>
  </requestedPrivileges></security></trustInfo>
  <compatibility xmlns="urn:schemas-microsoft-com:compatibility.v1"><application>
    <supportedOS Id="{8e0f7a12-bfb3-4fe8-b9a5-48fd50a15a9a}"/>
  </application></compatibility>
  <application xmlns="urn:schemas-microsoft-com:asm.v3"><windowsSettings>
    <longPathAware xmlns="http://schemas.microsoft.com/SMI/2016/WindowsSettings">true</longPathAware>
  </windowsSettings></application>
</assembly>
"""


def version_numbers() -> list[int]:
    """Windows wants exactly four."""
    return [*map(int, re.findall(r"\d+", VERSION)), 0, 0, 0][:4]


def build(folder: Path, python_library: str) -> None:
    """On Windows a program either has a console or has none, so there are two."""
    resources = WORK / "launcher.res"
    resources.write_bytes(_resources())
    command = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu", "-O2", "-s"]
    command += ["-nostdlib", "-ffreestanding", "-fno-stack-protector", "-Wl,--entry,start"]
    command += [f'-DPYTHON_LIBRARY="{python_library}"', str(HERE / "launcher.c"), str(resources)]
    command += ["-lkernel32", "-lshell32", "-luser32"]
    kinds = {
        "earmark.exe": ["-Wl,--subsystem,console"],
        "earmarkw.exe": ["-Wl,--subsystem,windows", "-DWINDOWED"],
    }
    for name, flags in kinds.items():
        subprocess.run([*command, *flags, "-o", str(folder / name)], check=True)


def _resources() -> bytes:
    """A .res file. Zig can make one, but first spends a minute compiling its tool for that."""
    icon = icons.WINDOWS.read_bytes()
    parts, group = [_resource(0, 0, b"", language=0)], icon[:6]
    for number in range(1, int.from_bytes(icon[4:6], "little") + 1):
        shape, size, start = struct.unpack_from("<8sII", icon, 6 + 16 * (number - 1))
        parts.append(_resource(_ICON, number, icon[start : start + size]))
        group += struct.pack("<8sIH", shape, size, number)
    parts.append(_resource(_ICON_GROUP, "IDI_ICON1", group))  # the name that Qt looks for
    parts.append(_resource(_VERSION, 1, _version()))
    parts.append(_resource(_MANIFEST, 1, _MANIFEST_TEXT.encode()))
    return b"".join(parts)


def _resource(kind: int, name: int | str, content: bytes, language: int = _ENGLISH) -> bytes:
    label = _wide(name) if isinstance(name, str) else struct.pack("<HH", 0xFFFF, name)
    header = _padded(struct.pack("<HH", 0xFFFF, kind) + label) + struct.pack("<6xH8x", language)
    return struct.pack("<II", len(content), 8 + len(header)) + header + _padded(content)


def _version() -> bytes:
    """Task Manager and "Open with" call a program by its FileDescription."""
    major, minor, patch, serial = version_numbers()
    numbers = (minor, major, serial, patch)
    windows_nt, application = 0x40004, 1
    fixed = struct.pack(
        "<II8H8xII12x", 0xFEEF04BD, 0x10000, *numbers, *numbers, windows_nt, application
    )
    facts = {"FileDescription": "Earmark", "ProductName": "Earmark"}
    facts |= {"FileVersion": VERSION, "ProductVersion": VERSION}
    table = _node(f"{_ENGLISH:04X}{_UTF_16:04X}", "", *(_node(*fact) for fact in facts.items()))
    translation = _node("Translation", struct.pack("<HH", _ENGLISH, _UTF_16))
    sections = _node("StringFileInfo", "", table), _node("VarFileInfo", "", translation)
    return _node("VS_VERSION_INFO", fixed, *sections)


def _node(name: str, value: str | bytes, *children: bytes) -> bytes:
    is_text = isinstance(value, str)
    content = value if isinstance(value, bytes) else _wide(value) if value else b""
    head = b"\0\0" + struct.pack("<HH", len(content) // (2 if is_text else 1), is_text)
    whole = _padded(head + _wide(name)) + content
    for child in children:
        whole = _padded(whole) + child
    return struct.pack("<H", len(whole)) + whole[2:]


def _wide(text: str) -> bytes:
    return f"{text}\0".encode("utf-16-le")


def _padded(content: bytes) -> bytes:
    return content + b"\0" * (-len(content) % 4)
