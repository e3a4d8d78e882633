"""`adfkit plan`."""

from __future__ import annotations

from typing import Annotated

from typer import Exit, Option

from adfkit.cli.deploying import Format, OutputFormat, coloured, planned
from adfkit.cli.options import Output, emit, warn
from adfkit.deploy.model import Plan
from adfkit.deploy.publishing import Publisher
from adfkit.reports import plan as report


@planned
def command(
    publisher: Publisher,
    plan: Plan,
    fail_on_drift: Annotated[
        bool, Option("--fail-on-drift", help="Exit with 1 if the factory differs from its source.")
    ] = False,
    output_format: OutputFormat = Format.TEXT,
    output: Output = None,
) -> None:
    """Show the changes that would make a live factory match its source. Nothing is changed.

    It judges a publish. `adfkit check --stack` finds what else would stop `pulumi up`.
    """
    warn(*plan.warnings)
    if output_format is Format.TEXT:
        emit(report.text(plan) if output else coloured(report.text(plan)), output)
    else:
        emit(report.document(plan) if output_format is Format.JSON else report.markdown(plan, digest=True), output)
    raise Exit(1 if fail_on_drift and plan.drift else 0)
