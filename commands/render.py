from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from iam_cli import console
from iam_cli.commands.options import AsJson, BodyModel, Clips


def render(
    clips: Clips,
    out: Annotated[
        str | None,
        Option(
            "--out",
            "-o",
            help="A .mp4, .gif, .png or .html file for the clips side by side, or a folder for one file each.",
        ),
    ] = None,
    kind: Annotated[
        Literal["mp4", "gif", "png", "html"], Option("--format", help="The format when -o is no file.")
    ] = "mp4",
    view: Annotated[
        str, Option(help="three-quarter, front, side, left, right, back, top, or degrees.")
    ] = "three-quarter",
    size: Annotated[str | None, Option(help="Pixels for each figure: 512, or 640x480.")] = None,
    skeleton: Annotated[bool, Option("--skeleton", help="Draw bones in place of the body.")] = False,
    portrait: Annotated[bool, Option("--portrait", help="A PNG of the body from the front, at a fixed scale.")] = False,
    body_model: BodyModel = None,
    as_json: AsJson = False,
) -> None:
    """Draw clips as a video, a contact sheet or a web page. Without -o, each result goes beside its clip."""
    from iam_cli.engine.files import Outputs, is_folder
    from iam_cli.engine.formats.body_models import BodyModels
    from iam_cli.engine.formats.motion_files import load_motion
    from iam_cli.engine.rendering import pictures

    models = BodyModels(body_model, console.warn) if body_model else None
    paths, look = console.input_paths(clips), pictures.Look(view, size, skeleton, portrait, models)
    outputs = Outputs(paths)
    with console.progress() as progress:
        together = None if out is None or is_folder(out) else Path(out)  # the one file that shows every clip
        for group in [paths] if together else [[path] for path in paths]:
            name = together or Path(out or group[0].parent, f"{group[0].stem}.{'png' if portrait else kind}")
            pictures.check_renderable(name, look, len(group))
            loaded = [load_motion(path, models=models) for path in group]
            target = outputs.named(name) if together else outputs.fresh(name)
            target, _ = outputs.write(target, partial(pictures.render, clips=loaded, look=look, progress=progress))
            console.result(target, as_json, {"clips": list(map(str, group))})
