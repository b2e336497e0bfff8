"""What each part of a converter must meet: the loosest limits that leave it within its codes, with no trim."""

import numpy as np

from neurohw.measure.converter import Converter
from neurohw.measure.linearity import linearity
from neurohw.measure.monte_carlo import Sensitivity
from neurohw.measure.parts import true_resistors
from neurohw.measure.variation import Grade, Variation, leaking_nodes
from neurohw.netlist.analog_catalogue import PartSet
from neurohw.netlist.values import Array
from neurohw.networks.buildable import round_down
from neurohw.sim.equations import UNITY, Parts

GRADES = tuple(
    Grade(tolerance=percent / 100, tempco=ppm / 1e6)
    for percent, ppm in [
        (5, 200), (2, 100), (1, 100), (0.5, 50), (0.25, 25), (0.1, 25), (0.1, 10), (0.05, 10), (0.02, 5), (0.01, 2),
        (0.005, 1),
    ]
)  # fmt: skip
"""Those that are sold, the loosest first."""
# In LSB, what the resistors may take of the limits on INL and on the total error; and in what share of the parts.
RESISTORS_INL = 0.3
RESISTORS_ERROR = 0.5
RESISTORS_SHARE = 0.99
SWITCH_DRIFT = 0.004
_DRAWS = 2000
_CODES = 128
_ALLOWED = {
    "offset": 0.15, "comparator_offset": 0.15, "bias": 0.2, "leakage": 0.1, "sources": 0.21,
    "offset_drift": 0.1, "source_drift": 0.1,
}  # fmt: skip
"""In LSB, what one part may move a transition by through each of its figures."""
_BEST = {
    "offset": 10e-6, "comparator_offset": 0.5e-3, "bias": 10e-12, "leakage": 0.1e-9, "sources": 1e-4,
    "offset_drift": 0.05e-6, "source_drift": 1e-6,
}  # fmt: skip
"""Nothing tighter is asked for, since it could hardly be bought."""
_DRIFTS = {"offset_drift": "offset", "source_drift": "sources"}
_USUAL_SOURCE_DRIFT = 50e-6
_ROUND = (1, 2, 2.5, 5)


def in_service(parts: PartSet, celsius: tuple[float, float]) -> Variation:
    """What a set's parts do over a range of temperature, apart from the resistors."""
    drifts = {"offset_drift": parts.offset_drift, "source_drift": _USUAL_SOURCE_DRIFT, "switch_drift": SWITCH_DRIFT}
    return Variation.of(parts, 0).replace(bias=parts.bias, leakage=parts.leakage, celsius=celsius, **drifts)


def _each_off_by(converter: Converter, figure: str, amount: float) -> Parts | None:
    """A copy of the circuit for each part or pin that has a figure, with that one at `amount`."""
    equations = converter.equations
    nominal = converter.parts
    active = equations.active
    one_op_amp = np.eye(active.count)[~active.is_comparator]
    if figure == "offset":
        field = "input_offset"
        changes = one_op_amp
    elif figure == "comparator_offset":
        field = "input_offset"
        changes = np.eye(active.count)[active.is_comparator]
    elif figure == "bias":
        at_plus = equations.drawn_by_inputs(one_op_amp, 0 * one_op_amp)
        field = "bias"
        changes = np.vstack([at_plus, equations.drawn_by_inputs(0 * one_op_amp, one_op_amp)])
    elif figure == "leakage":
        field = "bias"
        changes = np.eye(equations.state_count)[leaking_nodes(equations)]
    else:
        field = "level"
        changes = nominal.level * (np.arange(equations.source_count) > UNITY)
    return nominal._replace(**{field: getattr(nominal, field) + amount * changes}) if len(changes) else None


def _lsb_for_each_unit(converter: Converter, transitions: Array, figure: str, amount: float) -> float:
    """How far the worst part moves a transition, over the `amount` of its figure."""
    changed = _each_off_by(converter, figure, amount)
    some = converter.step_columns
    if changed is None or not amount:
        return 0.0
    moved = np.abs(
        converter.transitions(changed, transitions, 2 * converter.resolution, some) - transitions[some]
    ).max()
    # Much further, and the transitions could have left the range in which they are sought.
    return moved / amount if moved < 1 else _lsb_for_each_unit(converter, transitions, figure, amount / (4 * moved))


def tightened(converter: Converter, transitions: Array, usual: Variation, given: set[str]) -> Variation:
    """The `usual` limits of the active parts and the reference, made tighter where one alone would cost too much.

    The fields in `given` stay as they are.
    """
    quiet = converter.quiet
    limits = {}
    slopes = {
        figure: _lsb_for_each_unit(quiet, transitions, figure, getattr(usual, figure))
        for figure in _ALLOWED
        if figure not in _DRIFTS
    }
    slopes |= {drift: slopes[figure] * usual.kelvin for drift, figure in _DRIFTS.items()}
    for figure, slope in slopes.items():
        if figure not in given and slope * getattr(usual, figure) > _ALLOWED[figure]:
            needed = max(round_down(_ALLOWED[figure] / slope, _ROUND), _BEST[figure])
            limits[figure] = min(needed, getattr(usual, figure))
    return usual.replace(**limits)


def usual_grade(tolerance: float) -> Grade:
    """With the temperature coefficient that such resistors can be had in."""
    at_least = [grade for grade in GRADES if grade.tolerance >= tolerance] or [GRADES[0]]
    return Grade(tolerance=tolerance, tempco=at_least[-1].tempco if tolerance else 0)


class _Budget:
    """The errors that resistors of some grades make, by their slopes, in seeded draws."""

    def __init__(self, guide: Sensitivity, grades: list[Grade], kelvin: float) -> None:
        ideal = np.arange(len(guide.transitions)) + 0.5
        small = 0.01 / max(np.abs(guide.slopes).max(), 1)
        inl = linearity(ideal + small * guide.slopes).inl / small
        random = np.random.default_rng(0)
        # The extremes lie where a resistor's effect peaks, or at the codes in which most bits act together.
        peaks = [np.abs(inl).argmax(axis=1), np.abs(guide.slopes).argmax(axis=1)]
        some = np.unique(np.concatenate([*peaks, random.integers(0, len(ideal), _CODES)]))
        self._shares = np.hstack([inl[:, some] / RESISTORS_INL, guide.slopes[:, some] / RESISTORS_ERROR])
        self._draws = random.uniform(-1, 1, (2, _DRAWS, len(inl)))
        self._limits = np.array([(grade.tolerance, grade.tempco * kelvin) for grade in grades]).T

    def costs(self, chosen: Array) -> Array:
        """The share of the budget that each resistor could take alone."""
        return np.abs(self._shares).max(axis=1) * np.hypot(*self._limits[:, chosen])

    def is_met(self, chosen: Array) -> bool:
        changes = (self._draws * self._limits[:, None, chosen]).sum(axis=0)
        return bool(np.mean(np.abs(changes @ self._shares).max(axis=1) < 1) >= RESISTORS_SHARE)


def loosest_grades(converter: Converter, guide: Sensitivity, kelvin: float, tempco: float | None) -> tuple[Grade, ...]:
    """For each resistor. None could be a grade looser without taking more than the resistors' share of the limits.

    A `tempco` is that of all. If no grades will do, these are the tightest that still help.
    """
    grades = list(GRADES)
    if tempco is not None:
        tolerances = dict.fromkeys(grade.tolerance for grade in GRADES)
        useful = [share for share in tolerances if share >= tempco * kelvin / 5] or [GRADES[0].tolerance]
        grades = [Grade(tolerance=share, tempco=tempco) for share in useful]
    budget = _Budget(guide, grades, kelvin)
    tightest = len(grades) - 1
    chosen = np.zeros(converter.equations.resistor_count, int)
    while not budget.is_met(chosen):
        costs = budget.costs(chosen)
        can_tighten = costs * (chosen < tightest)
        if can_tighten.max() <= costs.max() / 16:
            break
        # Like resistors move together, and so stay one item to buy.
        chosen += can_tighten > 0.9 * can_tighten.max()
    resistors = true_resistors(converter.equations)
    for resistor in resistors[np.argsort(budget.costs(chosen)[resistors], kind="stable")]:
        effect = budget.costs(np.zeros_like(chosen))
        alike = (np.abs(effect - effect[resistor]) <= 0.1 * effect[resistor]) & (chosen == chosen[resistor])
        while chosen[resistor] and budget.is_met(chosen - alike):
            chosen -= alike
    return tuple(grades[step] for step in chosen)
