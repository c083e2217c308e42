"""Stops workers in the middle of a shard, so that a fault lands there on every run."""

import json
import os
import socket
import socketserver
import threading
from collections import Counter

import polars as pl

from commonpile.filters.filter import Filter, Outcome

PORT = "TURNSTILE_PORT"


class Turnstile(Filter):
    """Keeps every document, once the check lets it go on."""

    def apply(self, batch):
        if PORT in os.environ:
            visit = {"process": os.getpid(), "folder": os.environ["COMMONPILE_CACHE"]}
            with socket.create_connection(("127.0.0.1", int(os.environ[PORT]))) as connection:
                connection.sendall(json.dumps(visit | {"shard": batch["id"][0]}).encode() + b"\n")
                connection.recv(1)
        return Outcome(pl.zeros(batch.height, eager=True))


class Keeper(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Visit)
        self.changed = threading.Condition()
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self, passes=float("inf")):
        self.visits, self.passes = [], passes

    def let_through(self, more=float("inf")):
        """Those who wait now, and `more` after them."""
        with self.changed:
            self.passes = len(self.visits) + more
            self.changed.notify_all()

    def waiting(self):
        return [visit for turn, visit in enumerate(self.visits) if turn >= self.passes]

    def repeated(self):
        return {shard for shard, n in Counter(v["shard"] for v in self.visits).items() if n > 1}


class _Visit(socketserver.StreamRequestHandler):
    def handle(self):
        keeper, visit = self.server, json.loads(self.rfile.readline())
        with keeper.changed:
            turn = len(keeper.visits)
            keeper.visits.append(visit)
            keeper.changed.wait_for(lambda: turn < keeper.passes)
