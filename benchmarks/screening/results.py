"""The JSON file of measurements. Baselines take minutes, so each figure is kept until it is measured again."""

import json
import os
from pathlib import Path
from typing import Any

import click

results_option = click.option(
    "--results", "results_path", type=click.Path(path_type=Path), default="screening-results.json"
)


def load_results(results_path: Path) -> dict[str, Any]:
    return json.loads(results_path.read_text()) if results_path.exists() else {}


def save_result(results_path: Path, name: str, **figures: Any) -> None:
    """Store `figures` under `name`, with the machine's load average."""
    figures["load_average"] = round(os.getloadavg()[0], 2)
    results_path.write_text(json.dumps(load_results(results_path) | {name: figures}, indent=1, sort_keys=True))
    click.echo(f"{name}: {figures}", err=True)
