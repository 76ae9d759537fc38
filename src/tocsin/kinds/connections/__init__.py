"""Connections: their features, rehearsal episodes, grouping into incidents, and reasons."""
