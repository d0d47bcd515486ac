from typing import Annotated

import typer

from iam_cli import console
from iam_cli.commands.options import AsJson


def info(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Clips, datasets or checkpoints; - reads stdin.")
    ],
    as_json: AsJson = False,
) -> None:
    """Describe a clip, a dataset or a checkpoint."""
    from iam_cli.engine.summary import summary

    for path in console.input_paths(paths):
        facts = summary(path)
        console.result(path, as_json, facts)
        if as_json:
            continue
        for name, value in facts.items():
            text = ", ".join(f"{key} {item}" for key, item in value.items()) if isinstance(value, dict) else value
            if text not in (None, ""):
                print(console.one_line(f"  {name:<14} {text}"))
