"""The user's budget, and judging a design against it on samples that were not used to fit it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from neurohw.fixed.integer import IntegerNetlist
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.fixed.samples import EDGES, SHAKEN, WIDE, Mixture, blends, fitting_samples, with_strays
from neurohw.fixed.simulate import BitExact
from neurohw.netlist import Netlist, pick_class
from neurohw.netlist.values import Array, Value
from neurohw.proportions import binomial_interval
from neurohw.sim.golden import simulate

FEWEST_ROWS_TO_SPLIT = 40
_HELD_BACK_SHARE, _MOST_HELD_BACK, _MOST_FITTED = 0.25, 5000, 50_000
_STANDARD_ERRORS = 1.28
"""The budget must hold with 90% confidence, one-sided."""
_TIME_BLOCKS = 8
_VALUES_PER_CHUNK = 1 << 20
_LABEL_REACH = 0.3


@dataclass(frozen=True)
class Budget:
    """At least `agreement` on the class; at most `error` in the values and `accuracy_drop`. None sets no limit."""

    agreement: float | None = None
    error: float | None = None
    accuracy_drop: float | None = None


class Measure(Value):
    """A share that was measured on held-back samples."""

    asked: float | None
    value: float
    """On held-back rows and blends of them."""
    bound: float
    """The worst that the true value is, with 90% confidence."""
    rows: float
    """On the held-back rows alone."""
    rows_interval: tuple[float, float]
    """The 95% confidence interval of `rows`."""


@dataclass(frozen=True)
class Verdict:
    agreement: Measure | None
    error: Measure | None
    accuracy_drop: Measure | None
    strain: float
    """The share of the budget that the design uses; above 1 it misses the budget."""


def run_in_chunks(design: IntegerNetlist, rows: Array) -> Array:
    """The output codes. Encoding takes several copies of its rows, so it gets few at a time."""
    simulator, chunks = BitExact(design), np.array_split(rows, 1 + rows.size // _VALUES_PER_CHUNK)
    return np.concatenate([simulator.run(design.encode(chunk)) for chunk in chunks])


def class_of(design: IntegerNetlist, codes: Array) -> Array:
    return codes[..., 0] if design.gives_class else pick_class(design.decode(codes))


def _clustered_bound(losses: Array, parents: Array, row_count: int) -> Array:
    """Samples made from one row fail together, so the uncertainty is that of the rows, not of the many samples."""
    ways, parents = len(parents), parents.ravel()
    uses = np.maximum(np.bincount(parents, minlength=row_count), 1)
    by_row = np.array([np.bincount(parents, np.tile(each, ways), row_count) / uses for each in losses.T]).T
    chance = losses.var(axis=0) / len(losses)
    between_rows = np.maximum(ways**2 * by_row.var(axis=0) / row_count - ways * chance, 0)
    return losses.mean(axis=0) + _STANDARD_ERRORS * np.sqrt(between_rows + chance)


class Judge:
    """Splits the data, and measures designs against the float netlist `reference`.

    The outputs of `reference` are the values that the hardware should give: the scores, for a classifier.
    Blends keep raw integer columns whole. The rows of a netlist with state are time steps.
    `truth` is the class index of each row, for a budget in accuracy.
    """

    def __init__(
        self,
        reference: Netlist,
        runs: Array,
        budget: Budget,
        policy: InputPolicy,
        rng: np.random.Generator,
        truth: Array | None = None,
    ) -> None:
        self.reference, self.budget, self._policy, self._rng = reference, budget, policy, rng
        self._truth = None if budget.accuracy_drop is None else truth
        self.method: Literal["held-back rows", "fresh blends", "later steps"]
        if reference.has_state:
            self.method, steps = "later steps", runs.shape[1]
            self.fitting_rows = runs[:, : max(steps * 3 // 4, min(steps, FEWEST_ROWS_TO_SPLIT))]
            self._runs, self.row_count = runs, runs.shape[0] * steps
            self._real = self._expected = simulate(reference, runs)
        else:
            rows = runs.reshape(-1, runs.shape[-1])
            order = rng.permutation(len(rows))
            self.method = "held-back rows" if len(rows) >= FEWEST_ROWS_TO_SPLIT else "fresh blends"
            held = min(int(len(rows) * _HELD_BACK_SHARE), _MOST_HELD_BACK) if self.method == "held-back rows" else 0
            self.fitting_indices, self.held_indices = order[held:][:_MOST_FITTED], order[:held] if held else order
            self.fitting_rows, held_rows = rows[self.fitting_indices], rows[self.held_indices]
            self._trials = self._make_trials(held_rows)
            made = self._as_given(np.concatenate([samples for samples, _ in self._trials]))
            self._runs, self.row_count = np.concatenate([held_rows, made])[None], len(held_rows)
            self._expected = simulate(reference, self._runs)
            self._real = simulate(reference, rows[order[: 4 * _MOST_HELD_BACK]])
        spans = np.ptp(self._real.reshape(-1, self._real.shape[-1]), axis=0)
        self.spans = np.where(spans > 0, spans, np.ptp(self._expected, axis=(0, 1)))
        self.spans = np.where(self.spans > 0, self.spans, np.maximum(np.abs(self._expected).max(axis=(0, 1)), 1))

    @property
    def sample_count(self) -> int:
        return self._runs.shape[0] * self._runs.shape[1]

    def _make_trials(self, rows: Array) -> list[tuple[Array, Array]]:
        """Sets of samples on each of which the budget must hold, with the rows behind each sample."""
        budget, rng = self.budget, self._rng
        # Enough to see some hundreds of disagreements, unless the netlist is slow to run.
        wanted = 20_000 if budget.agreement is None else 400 / max(1 - budget.agreement, 1e-9)
        affordable = 3e7 / sum(self.reference.size(cell.name) for cell in self.reference.cells)
        count = int(np.clip(min(max(wanted, 20_000), affordable), 3000, 200_000))
        if self._truth is not None:
            # These stay near enough to their first row to have its label.
            return [blends(rows, _LABEL_REACH * rng.random(count), rng)]
        # The model was probably trained on these rows, and is surer of them than it will be of new ones.
        # Blends that lean to the middle make up for that.
        trials = [blends(rows, rng.beta(2, 2, count), rng)]
        if budget.agreement is not None:
            # Where classes overlap, real rows are the harder test: they lie further out than blends.
            shaken, parents, _ = fitting_samples(rows, count // 2, SHAKEN, rng)
            trials.append((np.clip(shaken, rows.min(axis=0), rows.max(axis=0)), parents[:1]))
        return trials

    def _as_given(self, samples: Array) -> Array:
        samples[:, self._policy.whole] = np.rint(samples[:, self._policy.whole])
        return samples

    def fitting_runs(self, count: int) -> Array:
        """Samples that a design may be fitted to, with the shape (run, step, column)."""
        if self.reference.has_state:
            return self.fitting_rows
        samples = self.labelled_samples(count, WIDE if self.budget.error is None else EDGES)[0]
        if self._policy.format == "free":
            # Weights that were refitted to make up for clipping at the ports would be wrong within them.
            samples = np.clip(samples, self._policy.low, self._policy.high)
        return samples[:, None]

    def labelled_samples(
        self, count: int, mixture: Mixture, *, fills_ports: bool = False
    ) -> tuple[Array, Array | None]:
        """Rows to fit to and, if the budget is in accuracy, the share of each class in each.

        With `fills_ports` some reach into the ports' headroom, as they always do into a range that the user set.
        """
        samples, parents, shares = fitting_samples(self.fitting_rows, count, mixture, self._rng)
        policy = self._policy
        if policy.format != "free":
            samples = np.clip(samples, policy.low, policy.high)
            if policy.has_set_range or fills_ports:
                samples = with_strays(samples, policy.low, policy.high, self._rng)
        samples = self._as_given(samples)
        if self._truth is None:
            return samples, None
        first, second = np.eye(max(self.reference.output_size, 2))[self._truth[self.fitting_indices][parents]]
        return samples, first + special.expit(12 * (shares[:, None] - 0.5)) * (second - first)

    def harm(self, errors: Array) -> Array:
        """One squared error for each sample, in which the outputs count as the budget counts them."""
        if self.budget.error is None and errors.shape[-1] > 1:
            return errors.var(axis=-1) / self.spans.mean() ** 2
        return ((errors / self.spans) ** 2).mean(axis=-1)

    def __call__(self, design: IntegerNetlist) -> Verdict:
        codes = np.stack([run_in_chunks(design, run) for run in self._runs])
        return self._verdict(class_of(design, codes), None if design.gives_class else design.decode(codes))

    def strain_of(self, predict: Callable[[Array], Array]) -> float:
        """The strain of any function from rows to outputs, for a netlist with no state."""
        values = predict(self._runs[0])[None]
        return self._verdict(pick_class(values), values).strain

    def _verdict(self, given: Array, values: Array | None) -> Verdict:
        agreement = error = drop = None
        strains = [0.0]
        if self.reference.scores is not None:
            expected = pick_class(self._expected)
            agreement = self._agreement(given != expected)
            if self._truth is not None and self.budget.accuracy_drop is not None:
                truth = self._truth[self.held_indices]
                truth = np.concatenate([truth, truth[self._trials[0][1][0]]])
                drop = self._accuracy_drop((expected == truth).astype(float) - (given == truth))
                strains.append(drop.bound / self.budget.accuracy_drop)
            if agreement.asked is not None:
                # The real rows are too few to prove the budget, but can be enough to disprove it.
                worst = min(agreement.bound, agreement.rows_interval[1])
                strains.append((1 - worst) / max(1 - agreement.asked, 1e-12))
        if values is not None and (self.budget.error is not None or self.budget == Budget()):
            error = self._error(((values - self._expected) / self.spans) ** 2)
            if error.asked is not None:
                strains.append(error.bound / error.asked)
        return Verdict(agreement, error, drop, max(strains))

    def _mean_and_bound(self, losses: Array) -> tuple[Array, Array]:
        """The mean of losses of shape (run, step, output), and the upper end of its confidence interval."""
        if self.reference.has_state:
            blocks = np.array(
                [part.mean(axis=(0, 1)) for part in np.array_split(losses, min(_TIME_BLOCKS, losses.shape[1]), axis=1)]
            )
            unseen = blocks[-max(len(blocks) // 4, 1) :].mean(axis=0)
            mean = losses.mean(axis=(0, 1))
            return mean, np.maximum(mean, unseen) + _STANDARD_ERRORS * blocks.std(axis=0) / np.sqrt(len(blocks))
        bounds, start = [], self.row_count
        for samples, parents in self._trials:
            bounds.append(_clustered_bound(losses[0, start : start + len(samples)], parents, self.row_count))
            start += len(samples)
        mean = losses[0].mean(axis=0)
        return mean, np.max([mean, *bounds], axis=0)

    def _of_rows(self, values: Array) -> Array:
        return values.reshape(-1, values.shape[-1])[: self.row_count]

    def _agreement(self, differs: Array) -> Measure:
        mean, bound = self._mean_and_bound(differs[..., None].astype(float))
        hits = self.row_count - int(self._of_rows(differs[..., None]).sum())
        return Measure(
            asked=self.budget.agreement,
            value=1 - mean[0],
            bound=max(1 - bound[0] - 1 / self.sample_count * (not self.reference.has_state), 0),
            rows=hits / self.row_count,
            rows_interval=binomial_interval(hits, self.row_count),
        )

    def _accuracy_drop(self, losses: Array) -> Measure:
        mean, bound = self._mean_and_bound(losses[..., None])
        real = self._of_rows(losses[..., None])
        doubt = 1.96 * max(real.std(), 1 / np.sqrt(len(real))) / np.sqrt(len(real))
        interval = real.mean() - doubt, real.mean() + doubt
        return Measure(
            asked=self.budget.accuracy_drop, value=mean[0], bound=bound[0], rows=real.mean(), rows_interval=interval
        )

    def _error(self, squares: Array) -> Measure:
        squares = np.nan_to_num(squares, nan=1e30, posinf=1e30)
        mean, bound = self._mean_and_bound(squares)
        real = self._of_rows(squares)
        real_mean, doubt = real.mean(axis=0), real.std(axis=0) / np.sqrt(len(real))
        if self.method == "held-back rows":
            # Blends crowd the middle of the data, and errors are often largest at its edge.
            # Squared errors have a long tail that few rows miss, so these get twice the margin.
            bound = np.maximum(bound, real_mean + 2 * _STANDARD_ERRORS * doubt)
        worst = real_mean.argmax()
        return Measure(
            asked=self.budget.error,
            value=np.sqrt(mean.max()),
            bound=np.sqrt(np.maximum(bound, real_mean).max()),
            rows=np.sqrt(real_mean[worst]),
            rows_interval=np.sqrt(np.maximum(real_mean[worst] + np.array([-1.96, 1.96]) * doubt[worst], 0)).tolist(),
        )
