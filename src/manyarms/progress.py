"""Progress and notes, on standard error so that standard output can be JSON alone."""

import sys

from tqdm import tqdm


def progress(label: str, total: int, unit: str, quiet: bool = False, delay: float = 0) -> tqdm:
    # A log file wants a line now and then; a person wants to see movement.
    interval = 0.2 if sys.stderr.isatty() else 5.0
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        disable=quiet,
        delay=delay,
        mininterval=interval,
        miniters=0,
        smoothing=0.05,
        bar_format="{desc} {bar:20} {n}/{total}{unit}, {elapsed}{postfix}",
    )


def note(text: str) -> None:
    tqdm.write(text, file=sys.stderr)
