import re
from pathlib import Path

import pytest

from app.core.errors import AppError
from app.training.datasets import load_datasets
from app.training.recipe import Recipe, load_recipe

RECIPES_DIRECTORY = Path(__file__).parents[2] / "recipes"
MODEL_DOCS = (RECIPES_DIRECTORY.parent / "docs" / "model.md").read_text(encoding="utf-8")
MINIMAL_RECIPE = 'encoder.base = "any"\ndatasets.all.files = ["*.csv"]\n'


def test_bundled_recipe_reads_no_test_or_probe_file():
    recipe = load_recipe(RECIPES_DIRECTORY / "bundled.toml")
    patterns = {name for config in (recipe.datasets | recipe.calibration.datasets).values() for name in config.files}
    assert "paper/train.*" in patterns
    assert [pattern for pattern in patterns if pattern.startswith("probes/") or "/test" in pattern] == []


def test_model_docs_describe_every_recipe_key():
    schema = Recipe.model_json_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section["properties"]}
    assert {key for key in keys if not re.search(rf"[`.]{key}`", MODEL_DOCS)} == set()


def test_model_docs_example_recipe_is_valid(tmp_path):
    (tmp_path / "recipe.toml").write_text(MODEL_DOCS.partition("```toml")[2].partition("```")[0])
    assert list(load_recipe(tmp_path / "recipe.toml").datasets) == ["posts"]


@pytest.mark.parametrize("pattern", ["examples/*.tsv", "replies/*.tsv"])
def test_bundled_example_files_have_known_label_on_every_line(pattern):
    recipe = Recipe(encoder={"base": "any"}, datasets={"all": {"files": [pattern]}})
    line_count = sum(path.read_text(encoding="utf-8").count("\n") - 1 for path in RECIPES_DIRECTORY.glob(pattern))
    assert len(load_datasets(recipe, [RECIPES_DIRECTORY]).train["all"]) == line_count


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("base = ", "is not TOML"),
        ('datasets.all.files = ["*.csv"]', "encoder: Field required"),
        ('base = "any"\nsets = {}\nstages = []', "first release's format"),
        (MINIMAL_RECIPE + "encoder.epoch = 2", "encoder.epoch: Extra inputs"),
        (MINIMAL_RECIPE + "encoder.epoch_sizes.other = 5", "no dataset named other"),
        (MINIMAL_RECIPE + "calibration.thresholds.risk.max_rate.other = 0.1", "no dataset named other"),
        (MINIMAL_RECIPE + "calibration.thresholds.danger.max_rate.all = 0.1", "danger is not one of"),
        (MINIMAL_RECIPE + "calibration.datasets.all = {}", "all is defined twice"),
        (MINIMAL_RECIPE + 'datasets.all.relabel.spam = "junk"', "junk is not one of"),
        (MINIMAL_RECIPE + 'datasets.all.transform = "bury"', "needs a `context`"),
        (MINIMAL_RECIPE + "datasets.all.validation_fraction = 2", "validation_fraction: .* less than or equal to 1"),
        (MINIMAL_RECIPE + "first_stage = {}", "needs `calibration.max_first_stage_loss`"),
    ],
)
def test_load_recipe_names_cause_of_error(tmp_path, content, message):
    (tmp_path / "recipe.toml").write_text(content)
    with pytest.raises(AppError, match=message):
        load_recipe(tmp_path / "recipe.toml")
