"""The parts of accuracy.py that are about connection logs. Each prints Markdown."""
