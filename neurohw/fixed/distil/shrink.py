"""Training with real-valued weights, under a price on the logic cells that they will need."""

import numpy as np

from neurohw.fixed.distil import tuning
from neurohw.fixed.distil.student import Student


def _epoch(student: Student, rate: float, price: float, knee: float) -> bool:
    """Gives whether the network is so large that the epoch was cut short."""
    steps = int(np.clip(tuning.EDGE_STEPS_PER_EPOCH // (len(student.net.weights) + 1), 30, tuning.STEPS_PER_EPOCH))
    student.train(steps, rate, price, knee)
    return steps < tuning.STEPS_PER_EPOCH


def price_for(student: Student, loss: float) -> float:
    """The price at which the finished student has about this loss."""
    return tuning.EDGE_SHARE * loss / (np.count_nonzero(student.net.weights) + 3)


def prune(student: Student, loss: float, learning_rate: float) -> None:
    """Train at a high `learning_rate`, whose jitter lets units merge and drop out."""
    # With no step taken, this only fills Adam's averages and the units' means.
    student.train(100, 0.0, 0.0)
    was_zero = np.zeros(len(student.net.weights), bool)
    for done in np.arange(tuning.PRUNING_EPOCHS) / tuning.PRUNING_EPOCHS:
        # A high knee is nearly a convex penalty, which settles what is redundant before small weights are forced out.
        knee = tuning.KNEE * (tuning.FIRST_KNEE / tuning.KNEE) ** (1 - done)
        rate = learning_rate * min(0.2 + 10 * done, 1 - 0.5 * done**2)
        is_large = _epoch(
            student, rate, price_for(student, loss) * (tuning.FIRST_MARKUP + (1 - tuning.FIRST_MARKUP) * done), knee
        )
        if done > (0.15 if is_large else 0.4):
            student.keep_edges((student.net.weights != 0) | ~was_zero)
        was_zero = student.net.weights == 0


def cool(student: Student, loss: float, learning_rate: float) -> None:
    """Let the weights settle."""
    for done in np.arange(tuning.COOLING_EPOCHS) / tuning.COOLING_EPOCHS:
        price = price_for(student, loss)
        _epoch(student, min(learning_rate / 2, tuning.COOLING_RATE) * (0.03 + (1 - done) ** 2), price, tuning.KNEE)
    student.keep_edges(student.net.weights != 0)
