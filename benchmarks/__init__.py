"""Timings beside peers, and simulations. ``python -m benchmarks`` runs the timings."""
