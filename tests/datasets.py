"""Datasets written by hand, for tests that need no `iam prepare`."""

from iam_cli.engine.data.dataset import SHARDS, counts_of, save_sharded, write_part


def save_dataset(folder, dataset):
    write_part(folder / SHARDS / "takes.safetensors", dataset.takes, {})
    write_part(folder / SHARDS / "spans.safetensors", [], {"spans": dataset.spans})
    counts = counts_of(dataset.takes, dataset.spans)
    counts["bodies"] = len(dataset.identities)
    save_sharded(folder, [("takes.safetensors", "spans.safetensors")], dataset.identities, counts)
