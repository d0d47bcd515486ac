import numpy as np
import pytest

from iam_cli.engine.errors import IamError
from iam_cli.engine.rendering.pictures import Look, portrait
from iam_cli.engine.vision import blazepose as bp
from iam_cli.engine.vision import download
from iam_cli.engine.vision.people import find_people


def test_the_mask_and_points_lie_on_the_person(walk):
    picture = np.pad(portrait(walk, Look()), ((0, 0), (300, 0), (0, 0)), "edge")
    (person,) = find_people(picture)
    body, mask = (picture != picture[0, 0]).any(-1), person.mask() > 0.5
    assert (body & mask).sum() / (body | mask).sum() > 0.85
    x, y = person.points[bp.SHOULDERS + bp.HIPS + bp.KNEES].astype(int).T
    assert body[y, x].all()
    assert x[0] > x[1]  # seen from the front, the left shoulder is on the right


def test_the_larger_person_comes_first_and_noise_holds_nobody(walk):
    small = np.pad(portrait(walk, Look(size="320")), ((96, 96), (0, 0), (0, 0)), "edge")
    people = find_people(np.hstack([small, portrait(walk, Look())]))
    assert [person.points[bp.NOSE, 0] > 320 for person in people] == [True, False]
    assert not find_people(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8))


def test_models_come_from_a_named_folder_and_only_if_genuine(monkeypatch, tmp_path):
    genuine = download.model_file(download.DETECTOR)
    (tmp_path / download.DETECTOR).write_bytes(genuine)
    (tmp_path / download.LANDMARKS).write_bytes(genuine)
    monkeypatch.setenv(download.FOLDER_VARIABLE, str(tmp_path))
    assert download.model_file(download.DETECTOR) == genuine
    with pytest.raises(IamError, match="not the file"):
        download.model_file(download.LANDMARKS)


def test_a_download_with_another_hash_is_not_kept(monkeypatch, tmp_path):
    (tmp_path / "other.whl").write_bytes(b"something else")
    monkeypatch.delenv(download.FOLDER_VARIABLE, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(download, "WHEEL", (tmp_path / "other.whl").as_uri())
    with pytest.raises(IamError, match="checksum"):
        download.model_file(download.DETECTOR)
    assert not (tmp_path / "cache").exists()
