"""Puts some of a test's cases in the slow suite."""

import pytest


def slow(*cases):
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def seeds(quick, in_all):
    return [*range(quick), *slow(*range(quick, in_all))]
