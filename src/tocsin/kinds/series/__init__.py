"""Counts or readings at regular times. Each is judged against its own past, and beside other series."""
