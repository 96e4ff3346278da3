"""The command line. Each command lives in the module of its name, which is imported only when it runs."""

import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

from modalopt.cli.arguments import check_outputs, parser
from modalopt.cli.layouts import attached
from modalopt.cli.output import Output, printable
from modalopt_solvers.errors import ModaloptError


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit codes: 0 done, 1 certificate rejected, 2 bad input, 130 interrupted with nothing to show."""
    options = parser().parse_args(attached(sys.argv[1:] if arguments is None else arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if vars(options).get("log"):
        import logging

        logging.getLogger("modalopt.nodes").addHandler(logging.StreamHandler())
        logging.getLogger("modalopt.nodes").setLevel(logging.INFO)
    try:
        check_outputs(options)
        with redirect_stdout(sys.stderr):  # Solvers print remarks of their own.
            output: Output = import_module(f"modalopt.cli.{options.command}").run(options)
        print(json.dumps(output.data, allow_nan=False) if options.json else output.text(), flush=True)
    except ModaloptError as error:
        print(f"modalopt {options.command}: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"modalopt {options.command}: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return output.code
