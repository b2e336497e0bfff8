"""How fast is analog simulation, against ngspice, SciPy and diffrax; and how good are the tours?

python sims/bench/analog.py [reference monte_carlo dense tours]

Times are CPU time on one thread. In `monte_carlo`, each tool runs at the loosest of its
tolerances that gives every code right and a 99th-percentile node error under 0.01 LSB after one time constant.
ngspice is judged on the first 100 of the 1,000 trials only, which favours it. diffrax takes part if it is installed.
"""

import importlib.util
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy import special
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits
from timing import timed

from neurohw.formats.spice import Deck
from neurohw.formats.tsplib import read_tsplib
from neurohw.measure.variation import vary
from neurohw.netlist import Circuit
from neurohw.networks.converters import converter
from neurohw.networks.tours import find_tours, tour_network
from neurohw.sim.batch import BatchSimulator
from neurohw.sim.equations import Equations
from neurohw.sim.transient import transient
from neurohw.tools.ngspice import run_deck

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BITS, TRIALS, SPICE_TRIALS = 8, 1000, 100
LSB_AT_NODE = 2.0 ** -(BITS + 1)
TOLERANCES = 10.0 ** -np.arange(2, 8.1, 0.5)


class Trials:
    """Converters with 1% mismatch, each with a random input, from rest. A solver gives their nodes early and late."""

    def __init__(self, topology):
        self.netlist = converter(BITS, topology)
        self.equations = equations = Equations(self.netlist)
        self.parts, self.inputs = vary(equations, TRIALS, "1%"), np.random.default_rng(0).uniform(0, 1, TRIALS)
        self.tau, self.end = equations.time_constants.max(), self.netlist.drivers["held"].period
        weights = np.zeros((TRIALS, BITS, equations.signal_count))
        node, signal = equations.branches[:2]
        weights[:, node, signal] = self.tau * self.parts.conductance / self.parts.capacitance[:, node]
        self.decay, self.feedback = np.abs(weights).sum(axis=2), weights[..., equations.places["y"]]
        self.drive = weights[..., equations.places["held"][0]] * self.inputs[:, None]
        self.drive -= weights[..., equations.places["vref"][0]]
        self.steepness = 4 * equations.parts.gain[0, 0]

    def neurohw(self, tolerance):
        simulator = BatchSimulator(self.equations, self.parts, rtol=tolerance, atol=tolerance * LSB_AT_NODE, threads=1)
        return lambda: simulator.run(rows=self.inputs[:, None, None], times=[self.tau])["u"][:, 1:]

    def scipy(self, method, tolerance):
        def derivative(_, flat):
            u = flat.reshape(TRIALS, BITS)
            fed_back = (self.feedback @ special.expit(self.steepness * u)[..., None])[..., 0]
            return (fed_back + self.drive - self.decay * u).ravel()

        def solve():
            end, limits = self.end / self.tau, {"rtol": tolerance, "atol": tolerance * LSB_AT_NODE}
            result = solve_ivp(derivative, (0, end), np.zeros(TRIALS * BITS), method, [1, end], **limits)
            return result.y.reshape(TRIALS, BITS, 2).swapaxes(1, 2)

        return solve

    def diffrax(self, method):
        import diffrax
        import jax

        jax.config.update("jax_enable_x64", True)
        end = self.end / self.tau
        term = diffrax.ODETerm(lambda _, u, p: p[0] @ jax.nn.sigmoid(self.steepness * u) + p[1] - p[2] * u)

        def one(tolerance, parts):
            control = diffrax.PIDController(rtol=tolerance, atol=tolerance * LSB_AT_NODE)
            options = {"saveat": diffrax.SaveAt(ts=[1, end]), "stepsize_controller": control, "max_steps": 100_000}
            return diffrax.diffeqsolve(
                term, getattr(diffrax, method)(), 0, end, None, np.zeros(BITS), parts, **options
            ).ys

        solve, parts = jax.jit(jax.vmap(one, (None, 0))), (self.feedback, self.drive, self.decay)
        solve(1e-2, parts).block_until_ready()
        return lambda tolerance: lambda: np.asarray(solve(float(tolerance), parts))

    def ngspice(self, tolerance):
        """One process, which alters every resistor and the input before each transient."""
        deck = Deck(self.netlist, rows=[0.5], reltol=tolerance)
        circuit = deck.text([]).split("\n.tran")[0].split("\nVn_held")
        circuit = f"{circuit[0]}\nVn_held n_held 0 DC 0{circuit[1].split(')', 1)[1]}\n"
        vectors, commands = " ".join(f"v({node})" for node in deck.nodes_of("u")), []
        for conductances, volts in zip(self.parts.conductance[:SPICE_TRIALS], self.inputs, strict=False):
            commands += [f"alter R{k + 1} {1 / abs(siemens):.12g}" for k, siemens in enumerate(conductances)]
            commands += [f"alter Vn_held {volts:.12g}", f"tran 1p {self.end} 0 {self.end / 20} uic"]
            commands += [f"wrdata waves.txt {vectors}", "destroy all"]
        control = [".control", "set wr_singlescale", "set appendwrite", *commands, "quit", ".endc", ".end", ""]
        self.deck_without_output = circuit + "\n".join(line for line in control if not line.startswith("wrdata"))

        def solve():
            table = run_deck(circuit + "\n".join(control), "waves.txt")[1]
            runs = np.split(table, 1 + np.flatnonzero(np.diff(table[:, 0]) < 0))
            return np.array(
                [[np.interp([self.tau, self.end], run[:, 0], u) for u in run.T[1:]] for run in runs]
            ).swapaxes(1, 2)

        return solve


def is_accurate(nodes, truth):
    wanted = truth[: len(nodes)]
    error = np.percentile(np.abs(nodes - wanted)[:, 0].max(axis=1), 99) / LSB_AT_NODE
    return error < 0.01 and np.array_equal(nodes[:, 1] > 0, wanted[:, 1] > 0)


def loosest_accurate(solver_at, truth):
    for tolerance in TOLERANCES:
        if is_accurate((solve := solver_at(tolerance))(), truth):
            return tolerance, solve
    return None, None


def monte_carlo():
    for topology in ("triangular", "symmetric"):
        trials = Trials(topology)
        truth = trials.neurohw(1e-10)()
        solvers = {"neurohw": trials.neurohw, "ngspice, alter loop": trials.ngspice}
        solvers |= {f"SciPy {method}, stacked": partial(trials.scipy, method) for method in ("RK23", "RK45")}
        if importlib.util.find_spec("diffrax"):
            solvers |= {f"diffrax {method}, vmap": trials.diffrax(method) for method in ("Bosh3", "Tsit5")}
        print(f"{BITS}-bit {topology} converter, microseconds for each trial")
        for name, solver_at in solvers.items():
            tolerance, solve = loosest_accurate(solver_at, truth)
            if solve is None:
                print(f"  {name:22} is never accurate enough")
                continue
            is_spice = solver_at == trials.ngspice
            solve_all = partial(run_deck, trials.deck_without_output) if is_spice else solve
            each = timed(solve_all, repeats=20 if name == "neurohw" else 2)[0] / (SPICE_TRIALS if is_spice else TRIALS)
            if name == "neurohw":
                ours = each
            print(f"  {name:22} {1e6 * each:9.1f}  {each / ours:7.1f}x  at rtol {tolerance:.0e}", flush=True)


def dense_networks(random):
    """For each case: the weights, bias, load and capacitance in units of one time constant, the gain, and the start."""
    weights = np.triu(random.normal(size=(1000, 1000)), 1)
    weights = (weights + weights.T) / 800
    common, start = (weights, -weights.sum(axis=1) / 2, np.abs(weights).sum(axis=1)), random.normal(0, 0.002, 1000)
    yield "1,000 random neurons, equal time constants", *common, np.ones(1000), 200, start
    yield "1,000 random neurons, time constants over 3 decades", *common, np.geomspace(1e-3, 1, 1000), 200, start
    cities = random.random((32, 2))
    network = tour_network(np.linalg.norm(cities[:, None] - cities, axis=2))
    terms = network.weights / network.load, network.bias / network.load, np.ones(1024), np.ones(1024)
    yield "1,024 neurons of a 32-city tour", *terms, network.load / 0.4, random.normal(-0.35, 0.1, 1024) / network.load


def dense():
    """20 time constants, to the right final state and within 1% of the amplifiers' linear range after the first."""
    for case, *network in dense_networks(np.random.default_rng(0)):
        print(case)
        solvers, gain = dense_solvers(*network), network[4]
        truth = solvers["neurohw"](1e-8)()
        for name, solver_at in solvers.items():
            for tolerance in TOLERANCES[::2]:
                seconds, nodes = timed(solver_at(tolerance), repeats=3 if name == "neurohw" else 1)
                if np.array_equal(nodes[1] > 0, truth[1] > 0) and np.abs(nodes - truth)[0].max() < 0.01 / gain:
                    break
            if name == "neurohw":
                ours = seconds
            print(f"  {name:8} {seconds:7.3f} s {seconds / ours:6.1f}x  at rtol {tolerance:.0e}", flush=True)


def dense_solvers(weights, bias, load, capacitance, gain, start):
    circuit = Circuit()
    nodes = circuit.nodes(len(bias), 1e-9 * capacitance, bias=1e-3 * bias, initial=start, name="u")
    outputs = circuit.amplifier(nodes, gain)
    circuit.connect(outputs, nodes, siemens=1e-3 * weights)
    circuit.connect(None, nodes, siemens=1e-3 * np.maximum(load - np.abs(weights).sum(axis=1), 0))
    equations, scaled = Equations(circuit.build(outputs)), weights / capacitance[:, None]

    def ours(tolerance):
        simulator = BatchSimulator(equations, rtol=tolerance, atol=tolerance / gain, threads=1)
        return lambda: simulator.run("20us", times=["1us"])["u"][0, 1:]

    def derivative(_, u):
        return scaled @ special.expit(4 * gain * u) + (bias - load * u) / capacitance

    def jacobian(_, u):
        y = special.expit(4 * gain * u)
        return scaled * (4 * gain * y * (1 - y)) - np.diag(load / capacitance)

    def lsoda(tolerance):
        options = {"t_eval": [1, 20], "jac": jacobian, "rtol": tolerance, "atol": tolerance / gain}
        return lambda: solve_ivp(derivative, (0, 20), start, "LSODA", **options).y.T

    return {"neurohw": ours, "LSODA": lsoda}


def reference():
    sys.path.insert(0, str(ROOT))
    from tests.reference_circuits import CASES, load_case

    for name in CASES:
        netlist, times, volts = load_case(SHARED, name)
        ours = transient(netlist, times[-1], times=times)["u"]
        print(f"{name}: at most {np.abs(ours - volts).max():.1e} V from ngspice, at the default tolerance")


def tours():
    for name, optimum in (("burma14", 3323), ("gr17", 2085)):
        distances = read_tsplib(SHARED / "public" / "tsp" / f"{name}.tsp").distances
        seconds, found = timed(partial(find_tours, distances, 100, threads=1))
        best, median = found.lengths.min(), np.median(found.lengths)
        print(
            f"{name}: {found.valid_share:.0%} valid, best {best:.0f}, median {median:.0f}, "
            f"optimum {optimum}; {seconds:.1f} s"
        )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (reference, monte_carlo, dense, tours)}
    with threadpool_limits(1):
        for chosen in sys.argv[1:] or studies:
            studies[chosen]()
