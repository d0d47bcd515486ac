from iam_cli.engine.conditioning.familiar import unfamiliar
from iam_cli.engine.conditioning.text import MINILM, text_encoder


def warnings(*texts):
    return list(unfamiliar(texts, text_encoder(MINILM).encode(texts)))


def test_known_actions_pass_however_they_are_worded():
    assert not warnings("jogging", "", "a tall man waves to his friend across the street", "kick with the left leg")


def test_an_unknown_action_is_named_with_the_nearest_known_ones():
    diving, guitar = warnings("scuba diving", "walk", "playing the guitar")
    assert "scuba diving" in diving and diving.count(";") == 2
    assert "violin" in guitar or "piano" in guitar


def test_generate_warns_once_on_stderr_and_still_makes_the_clips(iam):
    done = iam("generate", "--motion", "scuba diving", "--count", 2, "--seconds", 1)
    assert len(done.paths) == 2 and done.err.count("nearest known actions") == 1
    assert iam("generate", "--motion", "jogging", "--seconds", 1).err == ""
