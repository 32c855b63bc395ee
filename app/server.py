"""Runs the web server, with the alarm monitor and a supervised worker process."""

import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from threading import Event, Thread

import uvicorn

from app.classifier.model_directory import load_classifier
from app.core.clock import get_utc_now
from app.core.errors import AppError
from app.core.logging import configure_logging
from app.core.settings import get_settings
from app.main import create_app
from app.operations.tasks.alarms import watch_alarms
from app.operations.tasks.shutdown import close_database
from app.worker.queues import install_enqueue_listener

log = logging.getLogger(__name__)

_WORKER_RESTART_DELAY_SECONDS = 2
_WORKER_POLL_SECONDS = 0.5


def open_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise AppError(f"Cannot listen on {host} port {port}: {cause}. Choose another with --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def get_listener_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_server(
    listener: socket.socket, *, with_worker: bool, worker_environment: Mapping[str, str] | None = None
) -> None:
    """Serve until SIGINT or SIGTERM. `worker_environment` is added to the worker's environment variables."""
    configure_logging()
    if with_worker:
        load_classifier(get_settings().model)  # Raises now if the worker would be unable to load the model.
    install_enqueue_listener()
    application = create_app()
    application.state.started_at = started_at = get_utc_now()
    config = uvicorn.Config(
        application,
        log_config=None,
        access_log=False,  # URLs contain search words and sign-in links.
        server_header=False,
        forwarded_allow_ips=get_settings().trusted_proxies,
        timeout_graceful_shutdown=5,
        ws="none",
    )
    # Uvicorn raises the signal again after its shutdown. The default action of SIGTERM would skip the cleanup below.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log.info("Serving at %s", get_listener_url(listener))
    worker = _run_in_thread(partial(_supervise_worker, worker_environment or {})) if with_worker else nullcontext()
    with worker, _run_in_thread(partial(watch_alarms, started_at)), suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
    close_database()


@contextmanager
def _run_in_thread(run_until_stopped: Callable[[Event], None]) -> Iterator[None]:
    stop_event = Event()
    thread = Thread(target=run_until_stopped, args=(stop_event,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


def _supervise_worker(environment: Mapping[str, str], stop_event: Event) -> None:
    """Run a worker process, and restart it whenever it exits. With `--parent`, it exits if this process is killed."""
    # -P keeps a directory named `app` in the working directory from shadowing this package.
    command = [sys.executable, "-P", "-m", "app", "worker", "--parent", str(os.getpid())]
    while not stop_event.is_set():
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, env={**os.environ, **environment}) as worker:
            while worker.poll() is None and not stop_event.wait(_WORKER_POLL_SECONDS):
                pass
            worker.terminate()
        if not stop_event.wait(_WORKER_RESTART_DELAY_SECONDS):
            log.error("The worker exited with code %d, and is being restarted.", worker.returncode)
