"""What can be seen only from inside Windows: python probes.py NAME prints that function's result.

It runs on the installed app's Python, so it has Earmark's packages and none of the tests'.
"""

import ctypes
import json
import os
import struct
import subprocess
import sys
from ctypes import c_void_p
from pathlib import Path
from types import SimpleNamespace

EARMARK = str(Path(sys.executable).with_name("earmark.exe"))
RUNTIMES = ("onnxruntime.dll", "onnxruntime_pybind11_state.pyd")
QUERY_AND_READ = 0x410
ENABLE, DISABLE = 5, 6


def modules(process):
    """The address of each library in a process, by its name."""
    handles, size, name = (c_void_p * 1024)(), ctypes.c_ulong(), ctypes.create_unicode_buffer(260)
    system = ctypes.windll.kernel32
    assert system.K32EnumProcessModules(process, handles, 8 * 1024, ctypes.byref(size))
    return {
        name.value.lower(): handle
        for handle in handles[: size.value // 8]
        if system.K32GetModuleBaseNameW(process, c_void_p(handle), name, 260)
    }


def variables(library):
    """The offset and the content of its section of variables."""
    head = ctypes.string_at(library, 4096)
    size, offset = struct.unpack_from("<II", head, head.index(b".data\0\0\0") + 8)
    return offset, ctypes.string_at(library + offset, size)


def switches():
    """Where each runtime keeps its telemetry switch: the one byte that follows its own calls.

    Earmark is not imported, so this also shows how each switch starts.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    library = ctypes.CDLL(str(Path(onnxruntime.__file__).parent / "capi" / RUNTIMES[0]))
    table = library.OrtGetApiBase.restype = ctypes.POINTER(c_void_p)
    api = ctypes.CFUNCTYPE(table, ctypes.c_uint32)(library.OrtGetApiBase()[0])(1)
    call = ctypes.CFUNCTYPE(c_void_p, c_void_p)
    calls = [
        (lambda: call(api[DISABLE])(None), lambda: call(api[ENABLE])(None)),
        (onnxruntime.disable_telemetry_events, onnxruntime.enable_telemetry_events),
    ]
    found = {}
    for name, (disable, enable) in zip(RUNTIMES, calls, strict=True):
        address, states = modules(c_void_p(-1))[name], []
        for step in (lambda: None, disable, enable, disable):
            step()
            offset, content = variables(address)
            states.append(content)
        on_off_on_off = [
            n for n, each in enumerate(zip(*states, strict=True)) if each == (1, 0, 1, 0)
        ]
        (found[name],) = (offset + n for n in on_off_on_off)
    return found


def telemetry():
    """The switches in each process of a real `ask`, read from its memory just before it ends."""
    places = json.loads(subprocess.check_output([sys.executable, __file__, "switches"]))

    from earmark.cli.main import main
    from earmark.processes import Child

    seen, jobs, start, close = [], {}, Child.__init__, Child.close

    def look(pid, job):
        process = c_void_p(ctypes.windll.kernel32.OpenProcess(QUERY_AND_READ, False, pid))
        for name, address in modules(process).items():
            if name in places:
                switch, place = ctypes.c_ubyte(), c_void_p(address + places[name])
                assert ctypes.windll.kernel32.ReadProcessMemory(
                    process, place, ctypes.byref(switch), 1, None
                )
                seen.append([job, name, "on" if switch.value else "off"])

    def start_and_note(child, serve):
        start(child, serve)
        jobs[child] = serve.__module__

    def look_and_close(child, *arguments, **options):
        if child in jobs and child.running:
            look(child.pid, jobs.pop(child))
        close(child, *arguments, **options)

    Child.__init__, Child.close = start_and_note, look_and_close
    assert main(["ask", "Price?", "--doc", "scan.pdf", "--max-tokens", "2", "--json"]) == 0
    for child in list(jobs):
        child.close()
    look(os.getpid(), "the command")
    return seen


def peculiarities():
    from earmark import paths, processes
    from earmark.engine import processor
    from earmark.errors import EarmarkError

    def error_of(function, *arguments, **options):
        try:
            function(*arguments, **options)
        except (OSError, EarmarkError) as error:
            return str(error)
        return None

    def in_child(function, *arguments):
        return error_of(processes.call_in_child, function, *arguments, seconds=600, failure="No")

    file, other = Path("held.txt"), Path("other.txt")
    file.write_bytes(b"old")
    other.write_bytes(b"other")
    found = {"cores": processor.cores(), "crash": in_child(os.abort)}
    with file.open("rb") as reader:
        found["plain rename"] = error_of(other.replace, file)
        found["held for ever"] = error_of(paths.write_atomically, file, b"lost")
        found["kept"] = file.read_text()
        # The reader lets go while the rename pauses, however slow this computer is.
        paths.time = SimpleNamespace(sleep=lambda _: reader.close())
        found["held briefly"] = error_of(paths.write_atomically, file, b"new")
        found["written"] = file.read_text()

    nul, pipe = subprocess.DEVNULL, subprocess.PIPE
    lock = subprocess.run([EARMARK, "lock", "on"], stdin=nul, stderr=pipe, timeout=300)
    found["input from NUL"] = lock.stderr.decode()
    with subprocess.Popen([EARMARK, "--help"], stdout=pipe, stderr=pipe) as helping:
        helping.stdout.close()
        found["closed pipe"] = [helping.stderr.read().decode(), helping.wait()]
    return found


if __name__ == "__main__":
    sys.frozen = True  # so that its children are the app's own program
    print(json.dumps(globals()[sys.argv[1]]()))
