"""The denoiser's sizes and sampling defaults."""

from dataclasses import dataclass

from iam_cli.engine.conditioning.text import DISTILBERT, MINILM


@dataclass(frozen=True)
class DenoiserConfig:
    text_encoder: str = MINILM
    text_features: int = 768
    frames_per_token: int = 4
    width: int = 256
    layers: int = 6
    heads: int = 4
    feed_forward: int = 768
    text_every: int = 2  # layers from one attention over the condition to the next
    steps: int = 6
    guidance: float = 3.0
    guide_above: float = 0.75  # the noise level below which guidance is skipped; it only adds jitter there


PRESETS = {
    "default": DenoiserConfig(),
    "paper": DenoiserConfig(
        DISTILBERT,
        1536,
        frames_per_token=1,
        layers=8,
        feed_forward=1024,
        text_every=1,
        steps=50,
        guidance=2.5,
        guide_above=0.0,
    ),
}
