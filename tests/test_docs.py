import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def test_the_documented_commands_run(iam):
    Path("rows.csv").write_text(blocks("docs/commands.md", "csv")[0])
    lines = [
        line
        for page in ("README.md", "docs/commands.md")
        for block in blocks(page, "sh")
        for line in block.splitlines()
    ]
    commands = [
        shlex.split(part, comments=True) for line in lines if line.startswith("iam ") for part in line.split("&&")
    ]
    assert len(commands) > 10
    for _, *arguments in commands:
        assert iam(*arguments).paths[0].exists()
