"""The `ckreg` command."""

import sys
import warnings

import typer

from ckreg.cli import browse, build, check, explain, problems, profile, records
from ckreg.errors import Error

app = typer.Typer(
    help="Browse, explain, build, check, profile and tune ckreg's operator instances.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("plugins")(browse.plugins)
app.command("list")(browse.list_instances)
app.command("explain", context_settings=problems.SETTINGS)(explain.explain)
app.command("build")(build.build)
app.command("check")(check.check)
app.command("profile", context_settings=problems.SETTINGS)(profile.profile)
app.command("tune", context_settings=problems.SETTINGS)(profile.tune)
app.add_typer(records.app, name="records")


def main() -> None:
    # Where in ckreg a warning arose means nothing to a command's user.
    usual, warnings.formatwarning = (
        warnings.formatwarning,
        lambda text, *_, **__: f"ckreg: {text}\n",
    )
    try:
        app()
    except Error as error:
        sys.exit(f"ckreg: {error}")
    finally:
        warnings.formatwarning = usual
