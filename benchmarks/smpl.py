"""How well shapes carry between our body and an SMPL-layout model: `python -m benchmarks.smpl [--body-model FILE]`.

Without a file it uses the tests' stand-in, for which the right answer is known. With one, it makes the round trip.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from iam_cli.engine.body.measurements import MEASUREMENTS, measurement
from iam_cli.engine.body.model import body_model, shaped
from iam_cli.engine.body.population import unseen
from iam_cli.engine.formats.body_models import read_body_model
from tests.smpl_files import MIXING, model_arrays

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--body-model", type=Path)
path = parser.parse_args().body_model
with TemporaryDirectory() as folder:
    np.savez(stand_in := Path(folder, "model.npz"), **model_arrays("smplx", cell=0.012))
    model = read_body_model(path or stand_in)
people = np.array([person.betas for person in unseen()[:100]])
fits = {"Ours to theirs and back": [model.our_betas(model.their_betas(betas)) for betas in people]}
if not path:
    fits["Theirs to ours"] = [model.our_betas(betas @ MIXING.T) for betas in people]
    fits["Ours to theirs"] = [model.their_betas(betas) @ MIXING for betas in people]
fits["The mean body"] = list(0 * people)
print("| |", " | ".join(MEASUREMENTS), "| vertex_mm |")
for name, fitted in fits.items():
    errors = [np.abs(measurement(each, np.array(fitted)) - measurement(each, people)).mean() for each in MEASUREMENTS]
    gaps = shaped(body_model().vertices, np.array(fitted)) - shaped(body_model().vertices, people)
    print(f"| {name} |", *(f"{error:.1f} |" for error in [*errors, 1000 * np.linalg.norm(gaps, axis=2).mean()]))
