"""matrix.py raw|header: tries the cases on its standard input, with the stream held back.

It prints a line of JSON for each. A crash costs only its own case.
"""

import json
import os
import sys

import numpy as np
from compiled import entry_points
from compiled.entry_points import DST_PITCH, MEMORIES, SRC_PITCH, WIDTH, Request

from memkind._core.runtimes.loader import find_runtime
from memkind._driver import DriverError, Kind, Memory, open_driver
from memkind.emulator import control

NBYTES, PER_THREAD_STREAM = 512, 2
SOURCE, BLANK = np.arange(NBYTES).astype(np.uint8) % 251, np.full(NBYTES, 255, np.uint8)


class Bench:
    def __init__(self, through_header):
        self.driver, self.through_header = open_driver(), through_header
        self.dsts, self.srcs = (
            {name: self.driver.allocate(Memory(name), NBYTES) for name in MEMORIES} for _ in range(2)
        )
        self.scratch = self.driver.allocate(Memory.DEVICE, NBYTES)

    def attempt(self, case):
        name, mode, dst_name, src_name, label, offset = case.split()
        if not hasattr(self.driver.lib, name):
            return {"absent": True}
        dst, src, offset = self.dsts[dst_name], self.srcs[src_name], int(offset)
        explicit = Kind((dst_name == "device") + 2 * (src_name == "device"))
        kind = {"default": Kind.DEFAULT, "explicit": explicit, "device": Kind.DEVICE_TO_DEVICE}[label]
        request = Request(dst.address + offset, src.address + offset, kind, self.driver.version < (6,))
        dst.write(BLANK)
        src.write(SOURCE)
        try:
            with self.driver.stream() as stream:
                outcome = getattr(self, mode)(name, request, stream, dst)
        except DriverError as error:
            outcome = {"status": error.status}
        self.driver.synchronize()
        expected = BLANK.copy()
        for row in range(entry_points.rows_of(name)):
            expected[offset + row * DST_PITCH :][:WIDTH] = SOURCE[offset + row * SRC_PITCH :][:WIDTH]
        return outcome | {"right": not outcome["status"] and np.array_equal(dst.read(), expected)}

    def send(self, name, request, stream):
        if self.through_header:
            return entry_points.copy_through_header(name, request, stream)
        return entry_points.copy(self.driver, name, request, stream)

    def now(self, name, request, stream, _):
        if not entry_points.takes_stream(name):
            stream = PER_THREAD_STREAM if name.endswith("_spt") else 0
        with control.held():
            self.driver.memset_async(self.scratch.address, 0, NBYTES, stream)
            status = self.send(name, request, stream)
            return {
                "status": status,
                "last error": self.driver.clear_error(),
                "waited": not control.pending(),
            }

    def captured(self, name, request, stream, dst):
        with self.driver.capture(stream) as graph:
            status = self.send(name, request, stream)
        return self.launch(status, graph, stream, dst)

    def node(self, name, request, stream, dst):
        return self.launch(*entry_points.add_node(self.driver, name, request), stream, dst)

    def launch(self, status, graph, stream, dst):
        self.driver.clear_error()
        if not status:
            self.driver.synchronize()
            dst.write(BLANK)  # only what the launch does may count
            graph.launch(stream)
            self.driver.synchronize_stream(stream)
        return {"status": status}


def main(subject):
    find_runtime()
    todo = sys.stdin.read().splitlines()
    while todo:
        reader, writer = os.pipe()
        if not (child := os.fork()):
            bench = Bench(subject == "header")
            for case in todo:
                os.write(writer, json.dumps([case, bench.attempt(case)]).encode() + b"\n")
            os._exit(0)
        os.close(writer)
        with open(reader) as pipe:
            lines = pipe.readlines()
        os.waitpid(child, 0)
        lines += [json.dumps([case, {"crashed": True}]) + "\n" for case in todo[len(lines) :][:1]]
        print("".join(lines), end="", flush=True)
        todo = todo[len(lines) :]


if __name__ == "__main__":
    main(*sys.argv[1:])
