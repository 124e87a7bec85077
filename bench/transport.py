"""The command and the server, against PyTorch and a plain socket."""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from racing import Contender, race
from rivals import Case
from serving import server

import tensorcmp

# It takes SIZE bytes at a time into one buffer of 1 MiB, and answers with the last 64 of them.
_SINK = """
import socket, sys
size, buffer = int(sys.argv[2]), memoryview(bytearray(1 << 20))
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as peer:
    while True:
        left = size - 64
        while left > 0:
            left -= peer.recv_into(buffer[:left]) or sys.exit()
        peer.sendall(peer.recv(64, socket.MSG_WAITALL))
"""


# It passes connections on to PORT, and holds what comes back for 20 ms, as a long path would.
_DELAY = """
import asyncio, sys
async def relay(reader, writer, delay):
    while data := await reader.read(1 << 20):
        if delay:
            asyncio.get_running_loop().call_later(delay, writer.write, data)
        else:
            writer.write(data)
            await writer.drain()
async def connect(reader, writer):
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(sys.argv[1]))
    await asyncio.gather(relay(reader, far_writer, 0), relay(far_reader, writer, 0.02))
async def main():
    listener = await asyncio.start_server(connect, "127.0.0.1", 0, limit=1 << 22)
    print(listener.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
asyncio.run(main())
"""


def _race_far_server(address: str, case: Case) -> None:
    words = [sys.executable, "-c", _DELAY, address.rpartition(":")[2]]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=quiet, text=True) as relay:
        assert relay.stdout
        far = f"127.0.0.1:{relay.stdout.readline().strip()}"
        one = case.ours(tensorcmp.Client(far, streams=1))._replace(name="one stream", target=2)
        race("stream/20-ms-away", case.ours(tensorcmp.Client(far)), one)
        relay.terminate()


@contextlib.contextmanager
def _plain_socket(case: Case) -> Iterator[Contender]:
    sides = [side.numpy().reshape(-1).view(np.uint8) for side in (case.actual, case.expected)]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = [str(listener.getsockname()[1]), str(2 * sides[0].size)]
        with (
            subprocess.Popen([sys.executable, "-c", _SINK, *arguments]),
            listener.accept()[0] as peer,
        ):

            def send() -> bytes:
                for side in sides:
                    peer.sendall(side.data)
                return peer.recv(64, socket.MSG_WAITALL)

            yield Contender("a plain socket", send, lambda last: last == bytes(sides[1][-64:]), 0.6)


def _command(name: str, case: Case, words: list[str]) -> Contender:
    def is_right(output: bytes) -> bool:
        summary: Any = json.loads(output)["summaries"][0]
        counts = int(summary["mismatchCount"]), int(summary["maxAbs"]["flatIndex"])
        return case.has_figures(*counts, summary["metrics"]["rms"])

    return Contender(name, lambda: subprocess.run(words, capture_output=True).stdout, is_right)


@contextlib.contextmanager
def _saved(programs: Path, case: Case) -> Iterator[tuple[str, list[str]]]:
    """Yields a folder with the case's files, and the command that compares them."""
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/actual.npy", f"{folder}/expected.npy"]
        for file, side in zip(files, (case.actual, case.expected), strict=True):
            np.save(file, side.numpy())
        yield folder, [str(programs / "tensorcmp"), "compare", *files, "--format=json"]


def race_command(row: str, programs: Path, case: Case, target: float = 0) -> None:
    with _saved(programs, case) as (_, words):
        race(row, _command("the command", case, words), case.torch(target))


def _race_store(programs: Path, case: Case, folder: str, words: list[str]) -> None:
    manifest, store = f"{folder}/expected.manifest.json", ["--store", f"{folder}/store"]
    subprocess.run([words[0], "manifest", words[3], "--output", manifest], check=True)
    with server(programs, "cpu", *store, "--store-size=4GiB", listen="127.0.0.1:0") as address:
        by_hash = [*words[:3], manifest, *words[4:], "--server", address]
        first_night = subprocess.run(by_hash, capture_output=True).stdout
        assert json.loads(first_night)["summaries"][0]["expectedRoute"] == "ROUTE_STORE"
        # With the reference's file out of reach, none of its bytes can be sent.
        Path(words[3]).rename(elsewhere := f"{folder}/elsewhere.npy")
        streamed = [*words[:3], elsewhere, *words[4:], "--server", address]
        both = _command("both sides streamed", case, streamed)._replace(target=1.6)
        race("store/second-night", _command("a stored reference", case, by_hash), both)


def race_server(programs: Path, case: Case) -> None:
    with (
        _saved(programs, case) as (folder, words),
        server(programs, "cpu", "--allow-dir", folder, listen="127.0.0.1:0") as address,
        _plain_socket(case) as plain,
    ):
        remote = [*words, "--server", address]
        race("stream/python", case.ours(tensorcmp.Client(address)), plain)
        _race_far_server(address, case)
        streamed = _command("a stream", case, remote)
        race("stream/command", streamed, plain._replace(target=0))
        race("file-ranges/command", _command("ranges", case, [*remote, "--file-ranges"]), streamed)
        _race_store(programs, case, folder, words)
