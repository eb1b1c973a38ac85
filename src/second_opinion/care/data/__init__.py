"""Readers and the simulator of the care study."""
