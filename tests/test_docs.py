"""The manual's tables match the code, its links lead somewhere, and its examples run."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from headrace.stream import catalogue
from headrace.stream.labels.outcomes import ELSEWHERE, OUTCOMES
from headrace.stream.pipeline import models, schema
from headrace.stream.pipeline.base import seconds
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import REJECTIONS
from headrace.stream.shard import Shard
from tests.cli.calling import headrace
from tools.cli_reference import reference

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SPECS = {name: catalogue.load(entry) for name, entry in catalogue.MODELS.items()}
TABLES = [
    ("pipeline", "Top level", schema.Schema),
    ("pipeline", "`[input]`", schema.Input),
    ("pipeline", "`[labels]`", schema.Labels),
    ("features", "`[features]`", schema.Feature),
    ("features", "`[transform]`", schema.Transform),
    ("tasks", "`[tasks.NAME]`", schema.TaskSpec),
    ("anomalies", "`[tasks.NAME]`", schema.AnomalySpec),
    ("pipeline", "`[limits]`", schema.Limits),
    ("models", "Settings of any model", models.ModelSpec),
    *(("models", f"`{name}`", spec) for name, spec in SPECS.items()),
]


def section(page, heading):
    text = (ROOT / f"docs/{page}.md").read_text()
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def table(text, first):
    """The first two cells of each row of the table whose first heading is `first`."""
    rows = text.split(f"\n| {first} |")[1].split("\n\n")[0]
    return dict(re.findall(r"^\| `(\w+)` \|([^|]*)\|", rows, re.MULTILINE))


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(("page", "heading", "spec"), TABLES)
def test_a_reference_table_has_every_key_with_its_default(page, heading, spec):
    written = table(section(page, heading), "key")
    inherited = models.ModelSpec.model_fields.keys() if spec in SPECS.values() else set()
    keys = {field.alias or name for name, field in spec.model_fields.items()}
    assert written.keys() - inherited == keys - inherited
    for key, cell in written.items():
        field, cell = spec.model_fields[key], cell.strip(" `")
        if field.is_required():
            assert cell == "required", key
        elif cell:
            value = tomllib.loads(f"value = {cell}")["value"]
            assert field.default == (seconds(value) if key in ("wait", "parked") else value), key
        else:
            assert not isinstance(field.default, str | int | float), key


def test_every_outcome_of_a_label_is_listed():
    assert table(section("labels", "Outcomes"), "outcome").keys() == {*OUTCOMES, ELSEWHERE}


def test_every_kind_of_rejection_is_listed():
    assert tuple(table((ROOT / "docs/inputs.md").read_text(), "kind | cause")) == REJECTIONS


def test_the_command_lines_page_is_current():
    assert (ROOT / "docs/cli.md").read_text() == reference()


@pytest.mark.parametrize("page", ["README.md", "docs/pipeline.md", "docs/models.md"])
def test_example_pipelines_can_be_built(page):
    shards = [Shard(Pipeline.from_dict(tomllib.loads(each))) for each in blocks(page, "toml")]
    assert shards
    assert all(task.spec.models for shard in shards for task in shard.tasks.values())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_tutorial_runs(tmp_path, monkeypatch, broker, name):
    """All but `run`, which does not end, and has its own tests."""
    monkeypatch.chdir(tmp_path)
    script = "".join(blocks("docs/tutorial.md", "sh")).replace("127.0.0.1:9092", broker)
    for line in script.replace("--name home", f"--name {name}").splitlines():
        command, _, out = line.partition(" > ")
        if not command.startswith("headrace run"):
            called = headrace(*shlex.split(command)[1:])
            assert called.code == 0, called.err
            Path(out or "out").write_text(called.out)
    assert "beta" in Path("home.html").read_text()
    listed = headrace("state", "list", "tuned.toml", "--broker", broker).out
    assert "import" in listed
