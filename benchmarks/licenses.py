"""Precision and recall of the licence gate on real, model-labelled statements.

    python benchmarks/licenses.py

A statement is `open` if it names licences that the policy admits, `closed` if it needs one that
the policy does not, and `unclear` if it is a nickname or a variant that names no known terms.
They were labelled without sight of its answers. Do not tune the parser on them.
"""

from collections import Counter
from pathlib import Path

from commonpile.rights.policy import is_open

LABELS = Path(__file__).with_name("license_labels.tsv")


def main() -> None:
    counts: Counter[tuple[str, str, bool]] = Counter()
    for line in LABELS.read_text("utf-8").splitlines()[1:]:
        origin, label, statement = line.split("\t")
        admitted = is_open(statement)
        counts.update([(origin, label, admitted), ("all", label, admitted)])
        if admitted != (label == "open"):
            print(f"{'admitted' if admitted else 'missed'}, {label}: {statement}")
    for origin in sorted({origin for origin, _, _ in counts}):
        cells = (
            f"{counts[origin, label, True]} of "
            f"{counts[origin, label, True] + counts[origin, label, False]} {label}"
            for label in ("open", "closed", "unclear")
        )
        print(f"{origin}: admitted", ", ".join(cells))


if __name__ == "__main__":
    main()
