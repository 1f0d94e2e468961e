"""Commands that score models."""

import typer

app = typer.Typer()
