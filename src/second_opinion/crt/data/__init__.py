"""Readers, text rules and the simulator of the CRT study."""
