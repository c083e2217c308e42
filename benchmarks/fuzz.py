"""Feeds the project's own parsers jumbles of their markup, and lists crashes and steep growth.

    python benchmarks/fuzz.py [SECONDS_EACH] [SEED] [PARSER...]

A finding is an exception other than a refusal, or a repeated motif of which ten times as much costs
over thirty times the processor time.
"""

import random
import sys
import time
from collections.abc import Iterator

from parsers import PARSERS, Parser

from commonpile.sources.reader import Record, UnreadableRecordError
from commonpile.sources.watchdog import OutOfTime, Watchdog

SMALL_CHARS = 4_000
STEEP = 30
NOTICEABLE_SECONDS = 0.1
HANG_SECONDS = 2

PLAIN = ["a", "Word", "12", "0", "9" * 30, "é", "İ", "²", "\0", " ", "  ", "\t", "\n", "\n\n", "\r"]
PLAIN += [*".,:;-=\"'()/"]


def attempt(parse: Parser, text: str, watchdog: Watchdog) -> tuple[float, str | None]:
    """The processor time, and the exception if it was no refusal."""
    started, fault = time.process_time(), None
    try:
        watchdog.start(Record(repr(text[:60]), len(text), 0, None))
        parse(text)
    except (UnreadableRecordError, OutOfTime):
        pass
    except Exception as error:
        fault = f"{type(error).__name__}: {error}"[:40]
    finally:
        watchdog.stop()
    return time.process_time() - started, fault


def findings(parse: Parser, markup: str, seconds: float, seed: str) -> Iterator[str]:
    choose, marks = random.Random(seed), [mark.replace("~", " ") for mark in markup.split()]
    tokens, faults, tried = marks * 2 + PLAIN, set(), 0
    with Watchdog(HANG_SECONDS) as watchdog:
        attempt(parse, "warm", watchdog)
        deadline = time.process_time() + seconds
        while time.process_time() < deadline:
            opening = choose.choice(["", *marks])
            motif = "".join(choose.choices(tokens, k=choose.randint(1, 3)))
            small, large = (
                opening + motif * (n * SMALL_CHARS // len(motif)) + "x" for n in (1, 10)
            )
            jumbles = ["".join(choose.choices(tokens, k=choose.randint(1, 30))) for _ in range(30)]
            results = {text: attempt(parse, text, watchdog) for text in (*jumbles, small, large)}
            tried += len(results)
            for text, (_, fault) in results.items():
                if fault and fault not in faults:
                    faults.add(fault)
                    yield f"{fault} on {text[:120]!r}"
            short, long = results[small][0], results[large][0]
            if long > NOTICEABLE_SECONDS and (long > STEEP * short or long >= HANG_SECONDS):
                yield f"steep: {opening!r} + {motif!r} * n takes {short:.3f} s, then {long:.2f} s"
    print(
        f"  {tried:,} inputs in {seconds + time.process_time() - deadline:.0f} s", file=sys.stderr
    )


def main(seconds: str = "10", seed: str = "0", *names: str) -> int:
    found = 0
    for name in names or PARSERS:
        print(name, file=sys.stderr)
        for finding in findings(*PARSERS[name], float(seconds), seed):
            found += 1
            print(f"  {finding}", flush=True)
    return int(found > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
