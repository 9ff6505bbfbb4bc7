"""Time each case beside its peers, and print a Markdown table, worst first.

Arguments choose the cases whose names hold one of them.
"""

import importlib
import sys
import time
import warnings
from pathlib import Path

from benchmarks.harness import CASES, R, best_time, duration


def measure(name, build, target):
    start = time.perf_counter()
    ours, peers = build()
    mine = best_time(ours)
    times = {
        k: peer.seconds() if isinstance(peer, R) else best_time(peer) for k, peer in peers.items()
    }
    found = {k: seconds for k, seconds in times.items() if seconds is not None}
    shown = {k: duration(found[k]) if k in found else "not installed" for k in times}
    spent = time.perf_counter() - start
    print(f"[{spent:4.1f} s] {name}: {duration(mine)}; {shown}", file=sys.stderr, flush=True)
    if not found:
        return float("inf"), f"| {name} | {duration(mine)} | not installed | | | {target:g}x |"
    peer = min(found, key=found.get)
    ratio = found[peer] / mine
    cells = [name, duration(mine), peer, shown[peer], f"{ratio:.3g}x", f"{target:g}x"]
    return ratio / target, f"| {' | '.join(cells)}{' (missed)' * (ratio < target)} |"


def main(wanted):
    for path in sorted(Path(__file__).parent.glob("speed_*.py")):
        importlib.import_module(f"benchmarks.{path.stem}")
    warnings.simplefilter("ignore")  # Peers warn of their own deprecations, and of convergence.
    chosen = [name for name in CASES if not wanted or any(part in name for part in wanted)]
    rows = sorted(measure(name, *CASES[name]) for name in chosen)
    print("| Work | statdr | Fastest peer | Its time | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
    print("\n".join(row for _, row in rows))


if __name__ == "__main__":
    main(sys.argv[1:])
