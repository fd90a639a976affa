"""The server process. `causecast serve` and `causecast.connect()` both start this."""

import argparse
import gc
import os
import select
import signal
import sys
from contextlib import closing, suppress
from pathlib import Path

from pydantic import SecretStr, ValidationError

from causecast_models.errors import Refusal
from causecast_server import tracing
from causecast_server.credentials import check_credentials
from causecast_server.jobs.runner import start_runner
from causecast_server.logs import start_logging
from causecast_server.settings import Settings, check_names

SWITCH_SECONDS = 0.0002
"""How soon a computing thread lets another run. A quick call changes threads about ten times, so
Python's 5 ms would add 50 ms to it."""
OBJECTS_PER_COLLECTION = 50_000
"""With Python's 700, the rows of a long answer set off passes over all of torch's objects. This is
more than one message's rows make."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--private",
        type=Path,
        metavar="FOLDER",
        help="listen on a socket in this folder; when standard input closes, stop and remove it",
    )
    parser.add_argument("--http", default="", help="where a private server also answers HTTP")
    parser.add_argument("expected", nargs="*", help="names that must be settings, to catch a typo")
    arguments, problem = parser.parse_args(), ""
    folder = arguments.private
    try:
        check_names(arguments.expected)
        if not folder:
            check_credentials()
        settings = _private_settings(folder, arguments.http) if folder else Settings()
        run(settings, private=bool(folder))
    except ValidationError as error:
        causes = (": ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors())
        problem = "; ".join(causes).replace("Value error, ", "")
    except (Refusal, OSError, ValueError) as error:
        problem = str(error)
    except ModuleNotFoundError as error:
        problem = f"These settings need {error.name}. Install causecast with its 'cluster' extra."
    finally:
        if folder:
            Path(folder, "socket").unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()
    if problem and folder:
        print(problem, flush=True)  # The parent reads this, and raises it as an error of its own.
    elif problem:
        print(f"Error: {problem}", file=sys.stderr, flush=True)
    # All is stored by now, and the interpreter takes a second to unload torch.
    os._exit(1 if problem else 0)


def run(settings: Settings, *, private: bool) -> None:
    settings.check_exposure()
    start_logging(settings.log_level)
    tracing.start_exporting(settings.otlp_endpoint)
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    # Any thread may be handed a signal, and only this pipe is then sure to wake the main one.
    signalled, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    # The first worker loads its libraries while the server loads its own.
    with closing(start_runner(settings)) as runner:
        from causecast_server.server import serving

        with serving(settings, runner, private=private) as (where, withdraw):
            print(f"causecast is listening on {where}", flush=True)
            if private:  # Nobody reads on, so what a library prints would fill the pipe.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            select.select([signalled, sys.stdin] if private else [signalled], [], [])
            # Ctrl-C comes from someone at a terminal, for whom no load balancer needs warning.
            if not private and os.read(signalled, 1)[0] == signal.SIGTERM:
                withdraw()
                select.select([signalled], [], [], settings.shutdown_delay_seconds)
    tracing.flush()


def _private_settings(folder: Path, http: str) -> Settings:
    """The folder's permissions are its access control, and its standard error is its user's. Any
    user of the machine can reach an HTTP port, so with one it keeps CAUSECAST_WRITE_TOKENS."""
    tokens = os.environ.get("CAUSECAST_WRITE_TOKENS", "") if http else ""
    return Settings(
        listen=f"unix:{folder}/socket",
        http=http,
        http_origins="",
        metrics_listen="",
        log_level="warning",
        tls_cert=None,
        tls_key=None,
        tls_client_ca=None,
        read_tokens=SecretStr(""),
        write_tokens=SecretStr(tokens),
    )


if __name__ == "__main__":
    main()
