"""File names that come from a model or a hub, and so cannot be trusted."""

from pathlib import Path, PureWindowsPath

from earmark.errors import EarmarkError


def inside(folder: Path, name: object, named_by: str) -> Path:
    """The file `name` under `folder`. A name that would leave it on any platform is refused.

    Links are not resolved: every file of a Hugging Face cache is a link to outside its folder.
    """
    if isinstance(name, str) and name and ":" not in name and "\0" not in name:
        path = PureWindowsPath(name)  # takes both kinds of slash as separators
        if path.parts and not path.anchor and ".." not in path.parts:
            return folder.joinpath(*path.parts)
    raise EarmarkError(f"{named_by} names {name!r}, which is not a file inside the model's folder.")
