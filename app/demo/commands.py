"""`screener demo`."""

import click

from app.core.settings import configure_settings


@click.command()
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
def demo(port: int) -> None:
    """Serve sample posts from a separate data directory, with one account for each role."""
    from app.core.db import ensure_data_directory
    from app.core.migrations import run_migrations
    from app.demo.samples import create_demo_sign_in_links, seed_demo
    from app.server import get_listener_url, open_listener, run_server

    demo_directory = ensure_data_directory() / "demo"
    with open_listener("127.0.0.1", port) as listener:
        base_url = get_listener_url(listener)
        overrides = {
            "data_dir": str(demo_directory),
            "database_url": f"sqlite:///{demo_directory / 'screener.db'}",
            "public_url": base_url,
        }
        configure_settings(**overrides)
        ensure_data_directory()
        run_migrations()
        click.echo(f"Preparing the demo in {demo_directory}. Delete that directory to reset it.", err=True)
        seed_demo()
        click.echo("\nOpen a link to sign in. Each works once; run the demo again for new ones.", err=True)
        for role, path in create_demo_sign_in_links().items():
            click.echo(f"  {role:10} {base_url}{path}")
        click.echo(err=True)
        worker_environment = {f"SCREENER_{name.upper()}": value for name, value in overrides.items()}
        run_server(listener, with_worker=True, worker_environment=worker_environment)
