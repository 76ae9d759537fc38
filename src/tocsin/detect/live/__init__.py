"""Scanning input that is still being written.

follower -> stream (scores, recent rows) -> tracking (new, ongoing, closed) -> the caller
            `session` drives them, and `state` saves them together
"""
