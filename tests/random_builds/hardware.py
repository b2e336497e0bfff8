"""A build's Verilog in Icarus and its header in gcc, driven from `interface.json` alone."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.random_builds.fidelity import WrongResult
from tests.random_builds.packing import beat_bits, fields, pack, unpack

BENCH = Path(__file__).with_name("bench.v")
PROCESSOR = Path(__file__).with_name("processor.v")
HOST = Path(__file__).with_name("host.c")
MOST_SECONDS = 120

_HANDSHAKE = ".clk(clk), .rst(rst), .x_valid(x_valid), .x_ready(x_ready), .y_valid(y_valid), .y_ready(y_ready)"
_LOADING = ".w_restart(w_restart), .w(w), .w_valid(w_valid), .w_loaded()"
_AXI = """.aclk(clk), .aresetn(!rst),
    .s_axis_tdata(x), .s_axis_tvalid(x_valid), .s_axis_tready(x_ready), .s_axis_tlast(x_last),
    .m_axis_tdata(y), .m_axis_tvalid(y_valid), .m_axis_tready(y_ready), .m_axis_tlast(y_last)"""


class Beat(NamedTuple):
    cycle: int
    word: int
    is_last: bool


def _run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=MOST_SECONDS)
    if done.returncode:
        raise WrongResult(f"{command[0]} failed: {(done.stderr or done.stdout)[:300]}")
    return done.stdout


def _expect_equal(found, expected, place):
    if not np.allclose(found, expected, rtol=1e-12, atol=1e-12):
        raise WrongResult(f"{place} gives {found}, and `run` gives {expected.tolist()}")


class Hardware:
    """The build in `folder / "out"`, behind its AXI wrapper if it has one."""

    def __init__(self, folder, *, axi, rng):
        self.folder = folder
        self.axi = axi
        self.rng = rng
        self.interface = json.loads((folder / "out/interface.json").read_text(encoding="utf-8"))
        self.bus = self.interface["bus"]
        self.latency = self.interface["latency"]
        self.interval = max(self.interface["interval"], 1)
        sample_bits, result_bits = (max(sum(width for _, width in fields(self.interface, side)), 1) for side in "xy")
        if self.bus or axi:
            self.x_bits = self.y_bits = self.bus["width"] if self.bus else int(rng.choice([8, 32]))
        else:
            self.x_bits, self.y_bits = sample_bits, result_bits
        self.x_beats = -(-sample_bits // self.x_bits)
        self.y_beats = -(-result_bits // self.y_bits)

    @property
    def affordable_rows(self):
        return int(np.clip(1500 // self.interval, 3, 8))

    def judge(self, rows, expected):
        """Raise `WrongResult` unless the Verilog and the header give `expected`, with the stated timing."""
        samples = [self._beats(row) for row in rows]
        phases = self._simulate(samples)
        ends = self._ends(samples)
        for number, (_, received) in enumerate(phases):
            if number and len(received) != len(rows) * self.y_beats:
                raise WrongResult(f"Icarus, phase {number}: {len(received)} beats came back for {len(rows)} samples")
            if (self.bus or self.axi) and [beat.is_last for beat in received] != ends[: len(received)]:
                raise WrongResult(f"Icarus, phase {number}: `last` is misplaced")
            for index, word in enumerate(self._results(received)):
                _expect_equal(unpack(self.interface, word), expected[index], f"Icarus, phase {number}, sample {index},")
        sent, received = phases[-1]
        # The wrapper of a packed core adds cycles of its own.
        if self.bus or not self.axi:
            self._judge_timing(sent, received)
        self._judge_header(rows, self._results(received), expected)
        if self.interface["peripheral"]:
            self._judge_peripheral(samples, [beat.word for beat in received])

    def judge_cells(self, rows, expected):
        """The same for a chip's netlist of cells, which then stays in the place of its Verilog."""
        out = self.folder / "out"
        cells = [(out / name).read_text(encoding="utf-8") for name in ("top_cells.v", "top_cell_models.v")]
        (out / "top.v").write_text("".join(cells), encoding="utf-8")
        self.judge(rows[:3], expected[:3])

    def _ends(self, samples):
        """Whether each beat of their results has `last`."""
        has_packets = self.bus and self.bus["packets"]
        marks = [bool(beats[-1] >> self.x_bits) or not has_packets for beats in samples]
        return [mark and place == self.y_beats - 1 for mark in marks for place in range(self.y_beats)]

    def _results(self, received):
        whole = range(0, len(received) - self.y_beats + 1, self.y_beats)
        groups = (received[start : start + self.y_beats] for start in whole)
        return [sum(beat.word << self.y_bits * place for place, beat in enumerate(group)) for group in groups]

    @property
    def _image(self):
        return (self.folder / "out/top_weights.bin").read_bytes() if self.interface["reloadable"] else b""

    def _instance(self):
        loading = f", {_LOADING}" if self._image else ""
        if self.axi:
            return f"top_axis {'' if self.bus else f'#({self.x_bits})'} core({_AXI}{loading});"
        if not self.latency:
            return "top core(.x(x), .y(y)); assign y_valid = x_valid, x_ready = y_ready;"
        marks = ", .x_last(x_last), .y_last(y_last)" if self.bus else ""
        return f"top core(.x(x), .y(y), {_HANDSHAKE}{loading}{marks});"

    def _beats(self, row):
        """Each has `last` above its data. A sample need not be marked as ended."""
        word = pack(self.interface, row, self.rng)
        beats = [(word >> self.x_bits * place) % (1 << self.x_bits) for place in range(self.x_beats)]
        beats[-1] |= int(self.rng.integers(2)) << self.x_bits
        return beats

    def _simulate(self, samples):
        """For each phase, the cycles in which a beat was sent, and the beats that were received."""
        plain = [beat for beats in samples for beat in beats]
        # An early `last` drops the part of a sample before it.
        fragment = [plain[-1] | 1 << self.x_bits] if self.x_beats > 1 else []
        broken = [*plain[: self.x_beats], *fragment, *plain[self.x_beats :]]
        wanted = len(samples) * self.y_beats
        cut_short = len(broken), 2 * self.x_beats + self.x_beats // 2, 0, 20, 60, 0
        with_stalls = 0, len(broken), wanted, 30, 50, self.latency + 4 * self.interval
        at_full_speed = len(broken), len(plain), wanted, 0, 0, 0
        files = {
            "instance.vh": self._instance(),
            "loads.vh": "\n".join(f"load({byte});" for byte in self._image),
            "phases.vh": "\n".join(f"phase{phase};" for phase in (cut_short, with_stalls, at_full_speed)),
            "beats.hex": "\n".join(f"{beat:x}" for beat in broken + plain),
        }
        for name, text in files.items():
            (self.folder / name).write_text(text + "\n", encoding="utf-8")

        per_sample = 20 * (self.x_beats + self.y_beats) + 3 * self.interval
        parameters = {
            "X_BITS": self.x_bits,
            "Y_BITS": self.y_bits,
            "BEATS": len(broken) + len(plain),
            "MOST_CYCLES": (len(samples) + 8) * per_sample + 6 * self.latency + 2000,
            "DRAIN": min(self.latency, 60) + 4,
        }
        flags = [f"-Pbench.{name}={value}" for name, value in parameters.items()]
        sources = ["out/top.v", "out/top_axis.v"] if self.axi else ["out/top.v"]
        _run(self.folder, "iverilog", "-g2005", "-o", "bench.vvp", *flags, str(BENCH), *sources)
        return [_parse(log) for log in _run(self.folder, "vvp", "-n", "bench.vvp").split("reset\n")[1:]]

    def _judge_timing(self, sent, received):
        is_streamed = self.bus and self.bus["x"].get("raster")
        latency = received[0].cycle - sent[0 if is_streamed else self.x_beats - 1]
        interval = received[-self.y_beats].cycle - received[-2 * self.y_beats].cycle
        is_within = latency <= self.latency and interval <= self.interval
        is_exact = (latency, interval) == (self.latency, self.interval)
        if not (is_within if self.interface["variable_latency"] else is_exact):
            raise WrongResult(f"latency {latency} and interval {interval}, for {self.latency} and {self.interval}")

    def _judge_peripheral(self, samples, results):
        """The registers must give the words that the core's own stream gave."""
        image = self.folder / "out/top_weights.bin"
        weights = np.fromfile(image, "<u4").tolist() if image.exists() else []
        words = [beat % (1 << 32) for beats in samples for beat in beats]
        (self.folder / "words.hex").write_text("".join(f"{word:x}\n" for word in weights + words), encoding="utf-8")
        accesses = len(weights) + len(words) + len(results)
        parameters = {
            "WEIGHT_WORDS": len(weights),
            "SAMPLE_WORDS": len(words),
            "RESULT_WORDS": len(results),
            "MOST_CYCLES": 20 * accesses + (len(samples) + 8) * (self.latency + self.interval) + 2000,
        }
        flags = [f"-Pprocessor.{name}={value}" for name, value in parameters.items()]
        if self.interface["peripheral"]["bus"] == "axi-lite":
            flags.append("-DAXI")
        sources = [str(PROCESSOR), "out/top.v", "out/top_peripheral.v"]
        _run(self.folder, "iverilog", "-g2005", "-o", "processor.vvp", *flags, *sources)
        found = _run(self.folder, "vvp", "-n", "processor.vvp").split()
        if found != [f"{word:08x}" for word in results]:
            raise WrongResult(
                f"Icarus: the peripheral gave {found}, and the core {[f'{word:08x}' for word in results]}"
            )

    def _judge_header(self, rows, results, expected):
        """The header must pack as `interface.json` says, and unpack what the Verilog gave."""
        calls = []
        for row, word in zip(rows, results, strict=True):
            values = ", ".join(map(repr, row.tolist()))
            result = ", ".join(map(str, word.to_bytes(word.bit_length() // 8 + 1, "little")))
            calls.append(f"print_both((double[]){{{values}}}, (uint8_t[TOP_RESULT_BYTES + 1]){{{result}}});\n")
        (self.folder / "calls.h").write_text("".join(calls), encoding="utf-8")
        _run(self.folder, "gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-I.", "-o", "host", str(HOST))
        for row, values, line in zip(rows, expected, _run(self.folder, "./host").splitlines(), strict=True):
            sample, *outputs = line.split()
            if int(sample, 16) != pack(self.interface, row):
                raise WrongResult(f"top.h packs {sample}, and interface.json says {pack(self.interface, row):x}")
            _expect_equal(list(map(float, outputs)), values, "top.h")


class VideoHardware(Hardware):
    """A beat is a pixel. To the bench, `user` is one more bit of its data, at the top."""

    def __init__(self, folder, *, axi, rng):
        super().__init__(folder, axi=axi, rng=rng)
        self.x_bits, self.y_bits = (beat_bits(self.bus, side) + 1 for side in "xy")
        self.x_beats, self.y_beats = (self.bus[side]["beats"] for side in "xy")

    def _instance(self):
        x = f"x[{self.x_bits - 2}:0]), .{'s_axis_tuser' if self.axi else 'x_user'}(x[{self.x_bits - 1}]"
        y = f"y[{self.y_bits - 2}:0]), .{'m_axis_tuser' if self.axi else 'y_user'}(y[{self.y_bits - 1}]"
        return super()._instance().replace("(x)", f"({x})").replace("(y)", f"({y})")

    def _beats(self, row):
        word = pack(self.interface, row, self.rng)
        bits = self.x_bits - 1
        width = self.bus["x"]["raster"]["width"]
        marks = [(place == 0) | ((place + 1) % width == 0) << 1 for place in range(self.x_beats)]
        return [(word >> bits * place) % (1 << bits) | mark << bits for place, mark in enumerate(marks)]

    def _ends(self, samples):
        width = self.bus["y"]["raster"]["width"]
        return [(place + 1) % width == 0 for place in range(len(samples) * self.y_beats)]

    def _results(self, received):
        bits = self.y_bits - 1
        if any(beat.word >> bits != (place % self.y_beats == 0) for place, beat in enumerate(received)):
            raise WrongResult("Icarus: `user` is misplaced")
        whole = range(0, len(received) - self.y_beats + 1, self.y_beats)
        groups = (received[start : start + self.y_beats] for start in whole)
        return [sum(beat.word % (1 << bits) << bits * place for place, beat in enumerate(group)) for group in groups]


def _parse(log):
    sent, received = [], []
    for line in log.splitlines():
        event, *words = line.split()
        if event == "fault":
            raise WrongResult(f"Icarus: {' '.join(words)}")
        if event == "sent":
            sent.append(int(words[0]))
        elif event == "received":
            received.append(Beat(int(words[0]), int(words[1], 16), words[2] == "1"))
    return sent, received
