"""The options that say how a trial list is read, and where its models are."""

import argparse

from vcsvm.step import path


def add_trial_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--enroll", type=path, default="", metavar="DIR", help="holds the enrolment, if the tests' directory does not")
    add("--model2utt", type=path, default="", metavar="FILE", help="the models (default: that of the tests' directory)")
    add("--columns", default="", metavar="LIST", help="what the trial list's columns are")
    add("--conditions", default="", metavar="LIST", help="names of its further columns")
    add("--as-is", action="store_true", help="keep an official list that contradicts the data")
    add("--note", default="", help="a remark that the report prints with this set")
