"""What a run prints at its end."""

from pathlib import Path


def print_summary(report: Path) -> None:
    print("\n" + (report / "summary.txt").read_text(encoding="utf-8"))
    print(f"The tables (results.tsv) and any plots (det*.png, xi*.png) are in {report}")
    print(f"All on one page: {report / 'report.html'}")
