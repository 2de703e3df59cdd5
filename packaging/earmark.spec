# PyInstaller's recipe for Linux and macOS. build.py runs it, and passes the extras.

import sys

sys.path.insert(0, SPECPATH)

import contents
import icons
import licences
import macos
from project import HERE, SOURCE

distributions = contents.required(sys.argv[1:])
modules = contents.stage_source()
icons.draw()

found = Analysis(
    [str(HERE / "entry.py")],
    pathex=[str(SOURCE)],
    hiddenimports=modules + contents.runtimes(distributions) + contents.imported_by_name(),
    binaries=contents.libraries(distributions),
    datas=contents.data(distributions),
    excludes=contents.excluded(distributions),
)
binaries, datas = contents.pruned(found.binaries), contents.pruned(found.datas)
scripts = found.scripts
if sys.platform == "linux":
    # This hook would load Qt into every child, and hand Qt's plugin path to other programs.
    scripts = [script for script in scripts if script[0] != "pyi_rth_pyside6"]
licences.gather([*scripts, *found.pure, *binaries, *datas])
code = PYZ(found.pure)

console = sys.platform != "darwin"
program = EXE(code, scripts, exclude_binaries=True, name="earmark", console=console)
folder = COLLECT(program, binaries, datas, name="earmark")

if sys.platform == "darwin":
    BUNDLE(
        folder,
        Tree(str(licences.LICENCES), prefix="licences"),
        name=macos.APP.name,
        icon=str(icons.MACOS),
        bundle_identifier=macos.IDENTIFIER,
        info_plist=macos.PROPERTIES,
    )
