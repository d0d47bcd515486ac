"""Tables as people and spreadsheets save them: CSV with any usual separator, or JSON lines."""

import csv
import io
import json
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from iam_cli.engine.errors import IamError
from iam_cli.engine.files import read_text, reading

_TITLE_LINES = 20  # how far down the header may be


@dataclass(frozen=True)
class Row:
    where: str  # file and line, for messages
    cells: dict[str, str]  # by lower-case column name; empty cells are left out

    def text(self, column: str) -> str:
        if column not in self.cells:
            raise IamError(f"{self.where}: the {column} is empty.")
        return self.cells[column]

    def number(self, column: str) -> float | None:
        """A decimal comma is fine. Cells that hold counts go through `whole`."""
        if (cell := self.cells.get(column)) is None:
            return None
        try:
            if math.isfinite(value := float(cell.replace(",", "."))):
                return value
        except ValueError:
            pass
        raise IamError(f"{self.where}: the {column} {cell!r} is not a number.")

    def whole(self, column: str) -> int | None:
        if (cell := self.cells.get(column)) is None:
            return None
        if not (match := re.fullmatch(r"\+?([0-9]{1,20})([.,]00?)?", cell)):
            raise IamError(f"{self.where}: the {column} {cell!r} is not a whole number written in plain digits.")
        return int(match[1])


def _name(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().lower()).strip("_")


def _row(path: Path, line: int, cells: dict[str, object]) -> Row:
    texts = {_name(name): " ".join(str(cell).split()) for name, cell in cells.items() if cell is not None}
    return Row(f"{path}, line {line}", {name: text for name, text in texts.items() if text})


def _json_rows(path: Path, text: str) -> list[Row]:
    rows = []
    for line, content in enumerate(text.split("\n"), 1):
        if content.strip():
            try:
                rows.append(_row(path, line, json.loads(content)))
            except (ValueError, AttributeError) as error:
                raise IamError(f"{path}, line {line}: this is not a JSON object.") from error
    return rows


def _csv_rows(path: Path, text: str, required: Collection[str]) -> list[Row]:
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for header, _ in zip(reader, range(_TITLE_LINES), strict=False):
            names = [_name(heading) for heading in header]
            if set(required) <= set(names):
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise IamError(f"{path} has two columns named {twice[0]}.")
                rows = []
                for cells in reader:
                    if len(names) == 1:
                        cells = [",".join(cells)]  # a plain list: its commas belong to the text
                    if any(cell.strip() for cell in cells[len(names) :]):
                        raise IamError(
                            f"{path}, line {reader.line_num}: more cells than columns. Put quotes around text with a {separator!r}."
                        )
                    if [_name(cell) for cell in cells] != names:
                        rows.append(_row(path, reader.line_num, dict(zip(names, cells, strict=False))))
                return rows
    raise IamError(f"{path} has no header row that names {' and '.join(required)}.")


def read_table(path: Path, required: Collection[str]) -> list[Row]:
    """Every row that is not blank."""
    with reading(path, "a table", csv.Error):
        text = read_text(path)
        rows = (
            _json_rows(path, text) if path.suffix.lower() in (".jsonl", ".ndjson") else _csv_rows(path, text, required)
        )
    if not (rows := [row for row in rows if row.cells]):
        raise IamError(f"{path} has no rows.")
    return rows
