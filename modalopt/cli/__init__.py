"""The command line. Each command is the function `run` in the module of its name.

A new command needs that module, its arguments in `arguments.py`, and a case in `_command`.
"""

import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout

from modalopt.cli.arguments import parser
from modalopt.cli.layouts import attach_negative_bounds
from modalopt.cli.output import ExitCode, Output, printable
from modalopt.cli.paths import check_outputs
from modalopt_solvers.errors import ModaloptError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its `ExitCode`."""
    if arguments is None:
        arguments = sys.argv[1:]
    options = parser().parse_args(attach_negative_bounds(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if options.log:
        _show_nodes()
    try:
        check_outputs(options)
        with redirect_stdout(sys.stderr):  # Solvers print remarks of their own.
            output = _command(options.command)(options)
        _print(output, options.json)
    except ModaloptError as error:
        print(f"modalopt {options.command}: {printable(str(error))}", file=sys.stderr)
        return ExitCode.BAD_INPUT
    except KeyboardInterrupt:
        print(f"modalopt {options.command}: interrupted", file=sys.stderr)
        return ExitCode.INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.DONE
    return output.code


def _command(name: str) -> Callable[[Namespace], Output]:
    """The imports are late because each command loads heavy libraries, and none needs those of all."""
    match name:
        case "aggregate":
            from modalopt.cli.aggregate import run
        case "bench":
            from modalopt.cli.bench import run
        case "cluster":
            from modalopt.cli.cluster import run
        case "demo":
            from modalopt.cli.demo import run
        case "describe":
            from modalopt.cli.describe import run
        case "discriminant":
            from modalopt.cli.discriminant import run
        case "predict":
            from modalopt.cli.predict import run
        case "regress":
            from modalopt.cli.regress import run
        case "solve":
            from modalopt.cli.solve import run
        case "verify":
            from modalopt.cli.verify import run
        case _:
            raise NotImplementedError(f"The command {name} has arguments, but no module.")
    return run


def _print(output: Output, as_json: bool) -> None:
    if as_json:
        print(json.dumps(output.data, allow_nan=False), flush=True)
    elif sys.stdout.isatty():
        from modalopt.cli.terminal import show  # Loads rich.

        show(output)
    else:
        print(output.text(), flush=True)


def _show_nodes() -> None:
    import logging  # It takes several milliseconds to load, and only --log needs it.

    nodes = logging.getLogger("modalopt.nodes")
    nodes.addHandler(logging.StreamHandler())
    nodes.setLevel(logging.INFO)
