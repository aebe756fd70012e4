"""The detection costs and the DET axes of report.conf, as options of the tools that read score files."""

import argparse

from vcsvm.conf.options import flag, parse_value, rules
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


def add_det_limits(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--det-limits", default="", metavar="LIST", help=rules(Report)["det_limits"].help)


def given_det_limits(options: argparse.Namespace) -> tuple[float, ...]:
    try:
        return Report(det_limits=parse_value(Report, "det_limits", options.det_limits)).det_limits
    except ValueError as error:
        raise UserError(f"--det-limits: {str(error).removeprefix('--det-limits ')}") from error
