import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def test_the_documented_commands_run(iam):
    Path("rows.csv").write_text(blocks("docs/commands.md", "csv")[0])
    script = "".join(blocks("README.md", "sh") + blocks("docs/commands.md", "sh"))
    parts = [shlex.split(part, comments=True) for part in re.split(r"&&|\n", script)]
    commands = [part for part in parts if part[:1] == ["iam"]]
    assert len(commands) > 10
    for _, *arguments in commands:
        assert iam(*arguments).paths[0].exists()
