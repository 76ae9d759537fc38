"""Defaults that the command and the functions share."""

BUDGET = 10.0  # false incidents a day
FALSE_ALARM_RATE = 0.01  # of a table's normal rows
DEMO_FOLDER = "tocsin-demo"
