"""Input that is still being written, and going on where an earlier run stopped.

    listing -> content (files) or pipes -> a track for each log -> a decoder -> records

A track's mark is all that is saved of it. The decoders hand the bytes to the ordinary readers.
"""

from tocsin.readers.following.follower import Follower

__all__ = ["Follower"]
