"""Where the program starts. It imports next to nothing before it can answer a Ctrl-C."""

import gc
import os
import signal
import sys


def start() -> int:
    # An import that is interrupted gives a traceback, or another error that hides the cause.
    usual = signal.getsignal(signal.SIGINT)
    outside_the_command = _stop_at_once if usual is signal.default_int_handler else usual
    signal.signal(signal.SIGINT, outside_the_command)
    from luci_interp.cli.main import import_command, main

    import_command(sys.argv[1:])
    try:
        signal.signal(signal.SIGINT, usual)
        return main()
    except KeyboardInterrupt:
        return _stop_at_once()
    finally:
        signal.signal(signal.SIGINT, outside_the_command)
        # Or Python takes a large model apart, object by object, before it exits.
        gc.freeze()


def _stop_at_once(*_: object) -> int:
    """Before the command and after it, there is nothing to clean up."""
    os.write(2, b"interrupted\n")
    os._exit(128 + signal.SIGINT)


if __name__ == "__main__":
    sys.exit(start())
