"""The report page's figures, as HTML that needs no script and no other file."""

import base64
import io
from collections.abc import Iterator
from dataclasses import replace
from html import escape

import numpy as np
from jaxtyping import Float
from PIL import Image

from iam_cli.engine.body.model import skeleton_of
from iam_cli.engine.evaluation.report import COPY_MM, REAL, Report
from iam_cli.engine.evaluation.saving import Findings
from iam_cli.engine.evaluation.tables import COLUMNS, cell
from iam_cli.engine.motion.clip import BETAS, FPS, Clip
from iam_cli.engine.motion.rotations import IDENTITY, Array, Y
from iam_cli.engine.motion.skeleton import JOINTS
from iam_cli.engine.rendering.camera import Camera
from iam_cli.engine.rendering.scene import Figure

_COLOURS = ("#3e80be", "#de6e3c", "#4f9d69", "#9467bd", "#c9a227")
_GREY = "#8a909c"
_HEAT = np.array([(48, 80, 170), (70, 180, 200), (240, 225, 90), (235, 120, 40), (170, 20, 40)], np.float32)


def _figure(caption: str, body: str) -> str:
    return f"<figure><figcaption>{escape(caption)}</figcaption>{body}</figure>"


def _colour(report: Report, model: str) -> str:
    models = list(report.checkpoints)
    return _COLOURS[models.index(model) % len(_COLOURS)] if model in models else _GREY


def _bars(report: Report, metric: str, caption: str, *groups: str) -> Iterator[str]:
    figures = [(row, *report.figure(row, metric)) for row in report.rows(*groups)]
    shown = [(row, mean, half) for row, mean, half in figures if mean is not None]
    if not shown:
        return
    scale, lines = 100 / (max(mean + (half or 0) for _, mean, half in shown) or 1), []
    for row, mean, half in shown:
        low, high = max(mean - (half or 0), 0), mean + (half or 0)
        whisker = f'<b style="left:{scale * low:.1f}%;width:{scale * (high - low):.1f}%"></b>' if half else ""
        bar = f'<i style="width:{scale * mean:.1f}%;background:{_colour(report, row.model)}"></i>'
        label = "the mean body" if row.model == REAL and metric == "v2v_mm" else row.label
        lines.append(f"<span>{escape(label)}</span><div>{bar}{whisker}</div><span>{cell(metric, mean)}</span>")
    yield _figure(f"{COLUMNS[metric][0]}: {caption}", f'<div class="bars">{"".join(lines)}</div>')


def _nearest(report: Report) -> Iterator[str]:
    """Each kind's distances as a cumulative curve."""
    if not report.nearest:
        return
    most, left, width, height = 250, 40, 440, 200
    marks, key = [], []
    for share in (0, 0.5, 1):
        y = 10 + height * (1 - share)
        marks.append(f'<path d="M{left} {y}h{width}" stroke="#d5d9e0"/><text x="0" y="{y + 4}">{share:.0%}</text>')
    marks += [
        f'<text x="{left + width * mm / most}" y="{height + 28}" text-anchor="middle">{mm} mm</text>'
        for mm in range(0, most + 1, 50)
    ]
    marks.append(f'<path d="M{left + width * COPY_MM / most} 10v{height}" stroke="#222" stroke-dasharray="4"/>')
    for index, (name, distances) in enumerate(report.nearest.items()):
        colour = "#222" if not index and name not in report.checkpoints else _colour(report, name)
        points = " ".join(
            f"{left + width * mm / most:.0f},{10 + height * (distances > mm).mean():.1f}" for mm in range(most + 1)
        )
        marks.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        key.append(f'<span style="color:{colour}">━ {escape(name)}</span>')
    caption = f"Clips within each distance of some training motion; a copy is under {COPY_MM:.0f} mm"
    yield _figure(caption, f'<svg viewBox="0 0 510 236">{"".join(marks)}</svg><p class="key">{" ".join(key)}</p>')


def _painted(errors: Float[Array, "vertices"], most: float) -> str:
    """The mean body from the front and the back."""
    betas = np.zeros(BETAS, np.float32)
    figure = Figure(Clip(skeleton_of(betas).rest[:1], np.tile(IDENTITY, (1, JOINTS, 1, 1)), betas, FPS))
    colours = [np.interp(errors / most, np.linspace(0, 1, len(_HEAT)), channel) for channel in _HEAT.T]
    figure.mesh = replace(figure.mesh, colours=np.stack(colours, 1).astype(np.float32))
    views = [figure.draw(0, Camera(0.88 * Y, turn, 0.0, 1.9, 360, 360), floor=False) for turn in (0.0, np.pi)]
    Image.fromarray(np.hstack(views)).save(file := io.BytesIO(), "PNG")
    return f'<img alt="Error on the mesh" src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}">'


def _meshes(report: Report) -> str:
    # A neutral prompt's error would flatten the scale for all the rest.
    told = [errors for row, errors in report.vertex_errors.items() if row.condition != "neutral"]
    most = max(1, round(max(errors.max() for errors in told or report.vertex_errors.values())))
    stops = ",".join(f"rgb({red:.0f},{green:.0f},{blue:.0f})" for red, green, blue in _HEAT)
    scale = f'<p class="scale">0 <i style="background:linear-gradient(90deg,{stops})"></i> {most} mm or more</p>'
    figures = [
        _figure(f"{row.label}: {errors.mean():.1f} mm", _painted(errors, most))
        for row, errors in report.vertex_errors.items()
    ]
    return f'<h2>Shape error at each vertex, first repeat</h2>{scale}<div class="meshes">{"".join(figures)}</div>'


def _plots(report: Report) -> str:
    charts = [
        *_bars(report, "fid", "lower is nearer real motion", "all"),
        *_bars(report, "r3", "higher follows the prompt better", "all", "controls"),
        *_bars(report, "v2v_mm", "mm from the body asked for", "all"),
        *_nearest(report),
    ]
    return f'<h2>Plots</h2><div class="plots">{"".join(charts)}</div>{_meshes(report)}'


def dataset_findings(report: Report) -> Findings:
    return Findings(report.tables(), report.notes(), report.missing, report.facts(), lambda: _plots(report))
