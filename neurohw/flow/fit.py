"""From a table of data to a trained netlist, with a validation score and a plot."""

import unicodedata
import warnings
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import r2_score

from neurohw import learning
from neurohw.errors import InputError
from neurohw.files import PathLike, output_file, output_suffix
from neurohw.flow.sources import Header, Target, input_files, layout_options, with_layout
from neurohw.formats.table import Data, read_data
from neurohw.formats.table.read import split_target
from neurohw.learning.estimator import Estimator, FitWarning
from neurohw.learning.limits import SHARE, one_of
from neurohw.learning.scaling import column_ranges
from neurohw.netlist import Netlist
from neurohw.netlist.values import Array
from neurohw.report.fit_plot import draw_fit
from neurohw.report.plots import PLOT_SUFFIXES, save_figure

KINDS: dict[str, dict[str, type[Estimator]]] = {
    "mlp": {"classify": learning.MLPClassifier, "regress": learning.MLPRegressor},
    "rbf": {"classify": learning.RBFClassifier, "regress": learning.RBFRegressor},
    "lut": {"classify": learning.LutClassifier},
    "perceptron": {"classify": learning.PerceptronClassifier},
    "linear": {"regress": learning.LinearRegressor},
    "fuzzy": {"classify": learning.FuzzyClassifier},
    "genetic": {"classify": learning.GeneticClassifier},
    "cluster": {"organise": learning.WinnerTakeAll},
    "kohonen": {"organise": learning.KohonenMap},
    "hebb": {"organise": learning.HebbianNeuron},
}

MAX_CLASSES = 1000
_MOST_NUMBERED_CLASSES = 20
_FEWEST_TO_SPLIT = 15


class Score(NamedTuple):
    measure: str
    value: float
    rows: int
    is_share: bool = True

    def __str__(self) -> str:
        value = f"{100 * self.value:.3g}%" if self.is_share else f"{self.value:.4g}"
        return f"{self.measure.format(value)} on {self.rows:,} rows"


@dataclass(frozen=True)
class Fitted:
    """A network trained on every row. `validation` scores a second one, trained without the rows that judge it."""

    estimator: Estimator
    netlist: Netlist
    task: str
    training: Score
    validation: Score | None
    notes: tuple[str, ...]

    @property
    def summary(self) -> str:
        purpose = {"classify": "classes", "regress": "values", "organise": "groups"}[self.task]
        lines = [
            f"network     {self.estimator.describe()}; gives {purpose}",
            f"training    {self.training}",
            f"validation  {f'{self.validation}, held back from a second fit' if self.validation else 'none'}",
        ]
        return "\n".join(lines + [f"note: {note}" for note in self.notes])

    def __str__(self) -> str:
        return self.summary


def _holds_classes(data: Data, targets: Array) -> bool:
    """Text is classes; so are whole numbers that are called `label`, or that are few and repeat."""
    if targets.dtype.kind not in "iuf":
        return True
    if targets.ndim > 1 or (targets % 1).any():
        return False
    is_label = [name.casefold() for name in data.target_columns] in (["label"], ["labels"])
    return is_label or len(np.unique(targets)) <= min(_MOST_NUMBERED_CLASSES, len(targets) / 2)


def _choose_task(kind: str, data: Data, task: str | None) -> str:
    tasks = KINDS[kind]
    if task is not None and task not in tasks:
        raise InputError(f"a {kind} network cannot {task}. Use --task {' or '.join(tasks)}, or another kind.")
    if "organise" in tasks:
        return "organise"
    if data.targets is None:
        columns = f" The columns are {', '.join(data.columns[:20])}." if data.columns else ""
        raise InputError(f"the target is missing: no column is called label. Name one with --target.{columns}")
    if task is not None or len(tasks) == 1:
        return task or next(iter(tasks))
    return "classify" if _holds_classes(data, data.targets) else "regress"


def _checked_targets(data: Data, task: str) -> Array | None:
    if task == "organise" or data.targets is None:
        return None
    targets = data.targets
    name = ", ".join(data.target_columns) or "the target"
    if task == "classify":
        if targets.ndim > 1:
            raise InputError(f"a classifier has one target, not several ({name}). Name one column of classes.")
        if targets.dtype.kind == "f" and ((targets % 1).any() or np.abs(targets).max() > 2**53):
            raise InputError(f"{name} holds fractions or measures, not classes. Fit values with rbf, mlp or linear.")
        count = len(np.unique(targets))
        if count > MAX_CLASSES:
            raise InputError(f"{name} has {count:,} classes, above {MAX_CLASSES:,}. Fit values with --task regress.")
        return targets
    try:
        values = targets.astype(float)
    except ValueError as error:
        raise InputError(f"{name} must hold numbers for regression ({error}). Mend it, or fit classes.") from None
    if not np.ptp(values, axis=0).any():
        raise InputError(f"{name} has the same value in every row, so there is nothing to learn. Check --target.")
    return values


def _configure(kind: str, task: str, seed: int, settings: dict[str, Any]) -> Estimator:
    estimator = KINDS[kind][task](random_state=seed)
    known = sorted(set(estimator.get_params()) - {"random_state"})
    for name in settings:
        if name not in known:
            options = ", ".join(f"--{each}" for each in known)
            raise InputError(f"--{name} does not apply to a {kind} network. It takes {options}.".replace("_", "-"))
    return estimator.set_params(**settings)


def _score(estimator: Any, rows: Array, targets: Array | None, chosen: Array | slice) -> Score:
    known = None if targets is None else targets[chosen]
    count = len(rows[chosen])
    if is_classifier(estimator):
        return Score("accuracy {}", estimator.score(rows[chosen], known), count)
    if targets is not None:
        errors = (estimator.predict(rows[chosen]) - known) / column_ranges(targets)
        return Score("RMS error {} of the range", float(np.sqrt(np.square(errors).mean(axis=0)).max()), count)
    if isinstance(estimator, learning.HebbianNeuron):
        return Score("{} of the variance along the weights", estimator.score(rows[chosen]), count)
    return Score("mean distance {} to the winner", estimator.quantisation_error(rows[chosen]), count, is_share=False)


def _hold_back(count: int, classes: Array | None, share: float, seed: int) -> Array:
    """A mask of about `share` of the rows, with each class in proportion and never its only row."""
    groups = np.zeros(count, int) if classes is None else np.unique(classes, return_inverse=True)[1]
    order = np.lexsort((np.random.default_rng(seed).random(count), groups))
    is_held = np.zeros(count, bool)
    is_held[order] = (np.diff(np.floor(np.arange(count + 1) * share)) > 0) & (np.diff(groups[order], prepend=-1) == 0)
    return is_held


def _validate(estimator: Estimator, rows: Array, targets: Array | None, is_held: Array) -> Score:
    if len(rows) < _FEWEST_TO_SPLIT or not is_held.any():
        raise InputError("there are too few rows to hold any back")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        second = clone(estimator).fit(rows[~is_held], None if targets is None else targets[~is_held])
    return _score(second, rows, targets, is_held)


def _constant_columns(data: Data) -> list[str]:
    constant = np.flatnonzero(np.ptp(data.rows, axis=0) == 0)
    if len(constant) == data.rows.shape[1]:
        raise InputError("every input column is constant, so there is nothing to learn from. Give rows that differ.")
    names = [data.columns[index] if data.columns else f"column {index + 1}" for index in constant[:6]]
    more = f" and {len(constant) - len(names)} more" if len(constant) > len(names) else ""
    return [f"nothing is learnt from the constant input {', '.join(names)}{more}."] if names else []


def _look_alike_classes(targets: Array | None) -> list[str]:
    """Labels that differ only in case, a full stop or their Unicode form. Single letters may well be meant."""
    spellings = defaultdict(list)
    for label in [] if targets is None or targets.dtype.kind != "U" else np.unique(targets).tolist():
        spellings[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].append(label)
    return [
        f"{' and '.join(map(ascii, labels))} are learnt as separate classes. Spell them alike if they are one."
        for word, labels in spellings.items()
        if len(labels) > 1 and len(word) > 1
    ]


def _is_no_better_than_guessing(estimator: Any, rows: Array, targets: Array) -> bool:
    if is_regressor(estimator):
        return r2_score(targets, estimator.predict(rows)) < 0.01
    return estimator.score(rows, targets) <= np.unique(targets, return_counts=True)[1].max() / len(targets)


def _train(kind: str, data: Data, task: str | None, validation: float, seed: int, settings: dict[str, Any]) -> Fitted:
    task = _choose_task(kind, data, task)
    if kind == "lut" and data.sample_shape:
        settings = {"shape": data.sample_shape} | settings
    estimator = _configure(kind, task, seed, settings)
    rows = data.rows
    targets = _checked_targets(data, task)
    notes = _constant_columns(data) + _look_alike_classes(targets)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FitWarning)
        estimator.fit(rows, targets)
    notes += [str(each.message) for each in caught if each.category is FitWarning]
    if targets is not None and _is_no_better_than_guessing(estimator, rows, targets):
        notes.append("the network does no better than a constant guess. Check the target, or try another kind.")
    unseen = None
    if validation:
        is_held = _hold_back(len(rows), targets if task == "classify" else None, validation, seed)
        try:
            unseen = _validate(estimator, rows, targets, is_held)
        except InputError as error:
            notes.append(f"no validation: {error}")
    netlist = estimator.to_netlist(data.columns)
    return Fitted(estimator, netlist, task, _score(estimator, rows, targets, slice(None)), unseen, tuple(notes))


def _without_row_numbers(data: Data) -> tuple[Data, list[str]]:
    """In a table that is sorted by its target, a network would learn the row number and nothing else."""
    names = data.columns or ()
    for index, name in enumerate(names):
        if len(names) > 1 and name.casefold() in ("id", "index") and (np.diff(data.rows[:, index]) == 1).all():
            rest = replace(data, rows=np.delete(data.rows, index, axis=1), columns=names[:index] + names[index + 1 :])
            return rest, [f"{name} only counts the rows, and is left out. Rename it if it is an input."]
    return data, []


def _read(path: PathLike, target: Target) -> Data:
    """The table, with a column called `label` as its target only if no other is named."""
    data = read_data(path, target=target, **layout_options(path))
    named = len(set(split_target(target)[0]))
    if data.targets is None or not 0 < named < len(data.target_columns):
        return data
    targets = data.targets[:, 0] if named == 1 else data.targets[:, :named]
    if targets.dtype.kind == "U":
        with suppress(ValueError):
            targets = targets.astype(float)
    return replace(data, targets=targets, target_columns=data.target_columns[:named])


def _refuse_other_json(output: Path) -> None:
    """Many kinds of file end in .json, and only an earlier netlist may be replaced."""
    content = output.read_bytes() if output.is_file() else b""
    if content and Netlist.file_format.encode() not in content:
        raise InputError(f"{output} exists and is not a netlist, so it is left alone. Choose another name.")


def fit(
    kind: str,
    data: PathLike | Data,
    output: PathLike | None = None,
    *,
    target: Target = None,
    header: Header = None,
    decimal: str | None = None,
    plot: PathLike | None = None,
    task: str | None = None,
    validation: float = 0.2,
    seed: int = 0,
    **settings: Any,
) -> Fitted:
    """Train a network of one of the `KINDS`, and save its netlist as `output` and its plot as `plot`.

    `task` is "classify" or "regress", and follows from the target if it is left out. `validation` is the share of
    the rows that are held back for the score. `settings` go to the kind's estimator.
    """
    one_of(*KINDS).check("the kind of network", kind)
    SHARE.check("validation", validation)
    for path, suffixes, what in ((output, (".json",), "a netlist"), (plot, PLOT_SUFFIXES, "a plot")):
        if path is not None:
            output_suffix(path, suffixes, what)
    if output is not None:
        _refuse_other_json(Path(output))
    data = with_layout(data, header, decimal)
    table, notes = _without_row_numbers(data if isinstance(data, Data) else _read(data, target))
    with ExitStack() as files:
        model_file, plot_file = (
            None if path is None else files.enter_context(output_file(path, sources=input_files(data, target=target)))
            for path in (output, plot)
        )
        fitted = _train(kind, table, task, validation, seed, settings)
        if model_file:
            fitted.netlist.save(model_file)
        if plot_file:
            save_figure(draw_fit(fitted.estimator, table), plot_file)
    return replace(fitted, notes=(*notes, *fitted.notes))
