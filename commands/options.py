"""Options that several commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a result, in place of its path.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Clips = Annotated[
    list[str], typer.Argument(metavar="CLIP...", help="Motion files of any kind; - reads paths from stdin.")
]
