"""Defaults that the command and the functions share."""

BUDGET = 10.0  # false incidents a day
DEMO_FOLDER = "tocsin-demo"
