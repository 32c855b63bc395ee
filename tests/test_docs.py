"""The docs list every setting, command and API route, and have no broken links."""

import re
from pathlib import Path

import click

from app.cli import main
from app.core.settings import Settings

ROOT = Path(__file__).parents[1]


def read_doc(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def list_command_names(command=main, name="screener"):
    if not isinstance(command, click.Group):
        return [name]
    context = click.Context(command)
    children = {child: command.get_command(context, child) for child in command.list_commands(context)}
    return [
        full_name
        for child, subcommand in children.items()
        for full_name in list_command_names(subcommand, f"{name} {child}")
    ]


def test_every_setting_is_documented():
    assert [name for name in Settings.model_fields if f"`SCREENER_{name.upper()}`" not in read_doc("settings.md")] == []


def test_every_command_is_documented():
    assert [name for name in list_command_names() if not re.search(f"`{name}[ `]", read_doc("settings.md"))] == []


def test_every_api_route_is_documented(shared_app):
    paths = shared_app.openapi()["paths"]
    routes = [f"`{method.upper()} {path.removeprefix('/api/v1')}`" for path in paths for method in paths[path]]
    assert [route for route in routes if route not in read_doc("api.md")] == []


def test_relative_links_resolve():
    broken = [
        f"{file.name}: {target}"
        for file in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")]
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", file.read_text(encoding="utf-8"))
        if not (file.parent / target).exists()
    ]
    assert broken == []
