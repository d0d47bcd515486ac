from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iam_cli import console
from iam_cli.commands.options import AsJson


def prepare(
    source: Annotated[Path, Argument(help="A folder of BVH or other motion files.")],
    out: Annotated[Path, Option("--out", "-o", help="The dataset folder to write.")],
    captions: Annotated[
        Path | None, Option(help="A table with the columns file and caption. By default captions.csv in SOURCE.")
    ] = None,
    straighten: Annotated[
        bool, Option("--straighten", help="Unbend knees and elbows that never come straight, as in the CMU library.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Turn captioned motion capture into a dataset for `iam train`."""
    from iam_cli.engine.preparation.pipeline import prepare_folder
    from iam_cli.engine.summary import dataset_summary

    with console.progress() as progress:
        dataset = prepare_folder(source, captions or source / "captions.csv", out, straighten, console.warn, progress)
    console.result(out, as_json, dataset_summary(dataset))
