"""Sequences of events. A key is judged whole, by the runs of events in it, and an incident is a key."""
