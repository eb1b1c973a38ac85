"""Tuned kernels, each held equal to a plain listing."""
