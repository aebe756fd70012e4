"""The detection costs of report.conf, as options of the tools that read score files."""

import argparse

from vcsvm.conf.options import flag, parse_value
from vcsvm.conf.schema import Report
from vcsvm.errors import UserError
from vcsvm.evaluation.metrics import Costs


def add_cost_options(parser: argparse.ArgumentParser) -> None:
    for name in Costs._fields:
        parser.add_argument(flag(name), default=str(getattr(Report, name)), help="default: %(default)s")


def given_costs(options: argparse.Namespace) -> Costs:
    try:
        return Costs(*(parse_value(Report, name, getattr(options, name)) for name in Costs._fields))
    except ValueError as error:
        raise UserError(f"--p-target, --c-miss or --c-fa: {error}") from error
