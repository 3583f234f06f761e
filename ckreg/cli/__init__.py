"""The `ckreg` command."""

import sys

import typer

from ckreg.cli import browse, build, check
from ckreg.errors import Error

app = typer.Typer(
    help="Browse, explain, build and check ckreg's operator instances.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("plugins")(browse.plugins)
app.command("list")(browse.list_instances)
app.command("explain")(browse.explain)
app.command("build")(build.build)
app.command("check")(check.check)


def main() -> None:
    try:
        app()
    except Error as error:
        sys.exit(f"ckreg: {error}")
