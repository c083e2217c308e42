"""One rank of a prepared run: `python -m commonpile.training RUN_FOLDER`."""

import argparse
import os
from contextlib import nullcontext
from pathlib import Path

from commonpile.errors import CommonpileError
from commonpile.training.job import RunFolder
from commonpile.training.launch import exclusive


def launched_as() -> tuple[int, int, int]:
    """This process's rank, the number of ranks and the number of nodes."""
    variables = os.environ
    if "LOCAL_WORLD_SIZE" in variables:
        total = int(variables["WORLD_SIZE"])
        return int(variables["RANK"]), total, total // int(variables["LOCAL_WORLD_SIZE"])
    if "SLURM_STEP_NUM_TASKS" in variables:
        names = ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_NODES")
        rank, total, nodes = (int(variables[name]) for name in names)
        return rank, total, nodes
    return 0, 1, 1


def main() -> None:
    parser = argparse.ArgumentParser("python -m commonpile.training", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that `commonpile run` prepared")
    folder = RunFolder(parser.parse_args().folder.absolute())
    if not folder.job.is_file():
        parser.error(f"{folder.path} holds no prepared run")
    if folder.outcome.exists():
        return

    import torch.distributed

    from commonpile.training.loop import train
    from commonpile.training.parallel import Ranks

    rank, total, nodes = launched_as()
    try:
        with exclusive(folder) if rank == 0 else nullcontext():
            train(folder, Ranks(total, nodes))
    except CommonpileError as error:
        folder.failure.write_text(str(error))
        raise SystemExit(str(error)) from None
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
