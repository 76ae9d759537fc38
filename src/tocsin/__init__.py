"""Tocsin learns what is normal on a network and reports rare attacks as a few explained incidents."""
