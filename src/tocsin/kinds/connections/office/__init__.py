"""A simulated office network, as rows in a table: nothing is ever sent.

It shares no code with the detector's rehearsal episodes, so that finding its attacks means something.
"""

from tocsin.kinds.connections.office.attacks import ATTACKS
from tocsin.kinds.connections.office.simulation import simulate_office
from tocsin.kinds.connections.office.small_attacks import SMALL_ATTACKS
from tocsin.kinds.connections.office.zeek_log import write_zeek_log

__all__ = ["ATTACKS", "SMALL_ATTACKS", "simulate_office", "write_zeek_log"]
