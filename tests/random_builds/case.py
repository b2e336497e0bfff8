"""One random build: a model and options from a seed, and the verdict of its runtime, Icarus and gcc on the result."""

import json
import shlex
from contextlib import nullcontext
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import onnx

import neurohw
from tests.random_builds.attention import TOKEN_KINDS
from tests.random_builds.fidelity import WrongResult, expected_columns, judge_fidelity
from tests.random_builds.graphs import Graph
from tests.random_builds.hardware import Hardware, VideoHardware
from tests.random_builds.models import KINDS, image_filter, teacher
from tests.random_builds.options import add_chip, image_options, make_reloadable, random_options
from tests.random_builds.tflite import tflite_model

ROWS, TEACHER_ROWS, FRESH_ROWS = 200, 1000, 600
FRESH_FRAMES = 40
TEACHER_SEEDS = 18
"""One seed in this many trains a student."""
FIRST_TOKEN_SEED = 250_000
"""The seeds from this one up to the next make attention, and networks on sets."""
FIRST_IMAGE_SEED = 400_000
"""The seeds from this one up to the next filter an image in a dataflow core."""
FIRST_CHIP_SEED = 500_000
"""The seeds from this one up to the next build for a chip."""
FIRST_TFLITE_SEED = 1_000_000
"""The seeds from this one up to the next make TFLite models."""
FIRST_UPDATE_SEED = 2_000_000
"""The seeds from this one on build a reloadable core for other weights, and then update it."""
PLOTTED_SEEDS = 8
"""Turning plots into pixels takes a fifth of a small build, so it is done for one seed in this many."""
HARD_LIMITS = ("max_interval", "max_logic", "max_dsp")
"""The options that a model may rightly be unable to meet."""


@dataclass(frozen=True)
class Case:
    seed: int
    kind: str
    graph: Graph
    model: onnx.ModelProto | bytes
    """Bytes are a TFLite file."""
    options: dict
    data: np.ndarray
    fresh: np.ndarray
    """Other rows, which the build never sees, within the same range."""

    @classmethod
    def of(cls, seed):
        g = Graph(np.random.default_rng(seed))
        if FIRST_TFLITE_SEED <= seed < FIRST_UPDATE_SEED:
            kind, writer, content = tflite_model(g)
            data = writer.rows(ROWS)
            fresh = writer.rows(FRESH_ROWS).clip(data.min(axis=0), data.max(axis=0))
            return cls(seed, f"{kind}/{writer.dtype}", g, content, random_options(g), data, fresh)
        if FIRST_IMAGE_SEED <= seed < FIRST_CHIP_SEED:
            image_filter(g)
            data = g.rows(ROWS)
            fresh = g.rows(FRESH_FRAMES).clip(data.min(axis=0), data.max(axis=0))
            return cls(seed, image_filter.__name__, g, g.model(), image_options(g), data, fresh)
        has_tokens = FIRST_TOKEN_SEED <= seed < FIRST_IMAGE_SEED
        kinds = TOKEN_KINDS if has_tokens else KINDS
        drawn = g.pick(*(kind for kind, times in kinds.items() for _ in range(times)))
        fill = teacher if (seed + 1) % TEACHER_SEEDS == 0 and not has_tokens else drawn
        fill(g)
        data = g.rows(TEACHER_ROWS if g.needs_student else ROWS)
        fresh = g.rows(FRESH_ROWS).clip(data.min(axis=0), data.max(axis=0))
        model = g.model()
        options = random_options(g)
        if "error" in options and not g.needs_student and _never_nears_zero(g, model, data, options):
            options["relative_error"] = 0.05
        if seed >= FIRST_UPDATE_SEED:
            make_reloadable(options)
        elif seed >= FIRST_CHIP_SEED:
            add_chip(g, options)
        return cls(seed, fill.__name__, g, model, options, data, fresh)

    @property
    def file(self):
        return "model.tflite" if isinstance(self.model, bytes) else "model.onnx"

    @property
    def takes_codes(self):
        return isinstance(self.model, bytes) and self.graph.is_quantised

    @property
    def flags(self):
        words = []
        for name, value in self.options.items():
            flag = f"--{name.replace('_', '-')}"
            if name == "state":
                words += [f"{flag}={held}={following}" for held, following in value.items()]
            else:
                words.append(flag if value is True else f"{flag}={'formats.json' if name == 'formats' else value}")
        return shlex.join(words)

    def __str__(self):
        return f"{self.kind}/{self.graph.style}/{'+'.join(head.kind for head in self.graph.heads)} {self.flags}"

    def save(self, folder):
        """Write all that it takes to repeat the build by hand."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.file).write_bytes(
            self.model if isinstance(self.model, bytes) else self.model.SerializeToString()
        )
        np.save(folder / "data.npy", self.data)
        np.save(folder / "fresh.npy", self.fresh)
        if "formats" in self.options:
            (folder / "formats.json").write_text(json.dumps(self.options["formats"]), encoding="utf-8")
        command = f"neurohw build {self.file} --data data.npy -o out {self.flags}\n"
        (folder / "command").write_text(command, encoding="utf-8")

    def is_rightly_refused(self, error):
        """Whether the error names a limit that was asked for, or a model that does give only one result."""
        if "gives every row of the data the same result" in str(error):
            return not np.ptp(expected_columns(self.graph, self.model, self.data, self.options)[0], axis=0).any()
        limits = [f"--{name.replace('_', '-')}" for name in HARD_LIMITS if name in self.options]
        if "reloadable" in self.options:
            limits += [
                "has room for it",
                "has no reloadable form",
                "does not cover",
                "the first one's ranges at its ports",
            ]
        if self.kind.endswith("int16") and self.options.get("output_format") == "s24.16":
            # That holds no code beyond 128.
            limits.append("Leave out --output-format")
        if "board" in self.options:
            limits.append("the core does not fit")
        if self.options.get("family") == "asic" and self.options.keys() & {"clock", "stages", "max_interval"}:
            limits.append("misses its clock")
        return any(words in str(error) for words in [*limits, "gives the same for every input"])

    def _built(self, folder):
        data = folder / "data.npy"
        if "reloadable" not in self.options:
            return neurohw.build(folder / self.file, folder / "out", data=data, **self.options)
        onnx.save(_with_other_weights(self.model, self.graph.rng), folder / "first.onnx")
        first = neurohw.build(folder / "first.onnx", folder / "first", data=data, **self.options)
        updated = neurohw.update(first, folder / self.file, folder / "out", data=data)
        if updated.verilog.read_bytes() != first.verilog.read_bytes():
            raise WrongResult("the update has changed the Verilog")
        return updated

    def build_and_judge(self, folder):
        """Build in `folder`, and say how close the result is. Raises `WrongResult`, or whatever the build does."""
        self.save(folder)
        with nullcontext() if self.seed % PLOTTED_SEEDS == 0 else patch("neurohw.report.page.render", return_value=b""):
            built = self._built(folder)
        (folder / "summary.txt").write_text(built.summary, encoding="utf-8")
        if built.interface.interval > self.options.get("max_interval", np.inf):
            raise WrongResult(f"the interval of {built.interface.interval} is above --max-interval")

        _judge_output_format(built.interface.outputs, self.options.get("output_format", "free"))

        kind = VideoHardware if self.options.get("video") else Hardware
        hardware = kind(folder, axi=self.options.get("axi", False), rng=self.graph.rng)
        rows = self.fresh[: hardware.affordable_rows].copy()
        if not self.takes_codes:
            rows[-2] *= 40  # Beyond the ports.
        hardware.judge(rows, _columns(neurohw.run(built, rows)))
        if built.report.chip:
            hardware.judge_cells(rows, _columns(neurohw.run(built, rows)))
        fresh = neurohw.run(built, self.fresh)
        closeness = judge_fidelity(self, _columns(fresh), fresh.late, built.report)
        return f"{built.report.fidelity.network.fate} {closeness}"


def _judge_output_format(ports, named):
    """Every port with fraction bits must have the format that was named, such as s24.16."""
    if named == "free":
        return
    width, fraction = map(int, named[1:].split("."))
    for port in ports:
        if port.scale != 1 and (port.width, port.scale) != (width, 2.0**-fraction):
            raise WrongResult(f"the port {port.name} has {port.width} bits and the scale {port.scale}, not {named}")


def _with_other_weights(model, rng):
    other = onnx.ModelProto.FromString(model.SerializeToString())
    for tensor in other.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        # A constant that is broadcast would become one of another shape.
        is_broadcast = len(np.unique(values)) < values.size // 2
        if values.dtype.kind == "f" and values.ndim > 1 and not is_broadcast:
            changed = (values * rng.uniform(0.7, 1.3, values.shape)).astype(values.dtype)
            tensor.CopyFrom(onnx.numpy_helper.from_array(changed, tensor.name))
    return other


def _never_nears_zero(g, model, data, options):
    """Whether all the values keep their sign, and span no more than three decades."""
    columns, decides = expected_columns(g, model, data, options)
    values = columns[:, ~decides] * np.sign(columns[:1, ~decides])
    return bool((values.min(axis=0) > 1e-3 * values.max(axis=0)).all()) and not g.is_quantised


def _columns(run):
    return (run.classes[:, None] if run.values is None else run.values).astype(float)
