"""The options of the tools that read other people's score files."""

import argparse


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def add_score_options(parser: argparse.ArgumentParser) -> None:
    """They are the last three arguments of read_scored_trials."""
    about = "what the columns of the {} are: model, test, {}, - for one to pass over, or the name of a condition"
    parser.add_argument(
        "--columns", type=_names, default=(), metavar="LIST", help=about.format("scores", "score, label")
    )
    parser.add_argument(
        "--trial-columns", type=_names, default=(), metavar="LIST", help=about.format("trials", "label")
    )
    parser.add_argument(
        "--negate",
        action=argparse.BooleanOptionalAction,
        help="the scores are distances, lower for targets; --no-negate takes even those as they are",
    )
