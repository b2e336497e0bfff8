"""How much more accurate a model is on the given rows than it will be on new ones, if it was trained on them.

On new rows, the lead of the true class thins out smoothly through zero. Training pushes the rows near and below zero
upwards and leaves the others, so the rest of the distribution says how many rows should have been wrong.
"""

import numpy as np
from scipy import special

from neurohw.fixed.dataset import Dataset
from neurohw.fixed.trials import STANDARD_ERRORS

_QUANTILES = np.linspace(0.1, 0.4, 9)
_FEWEST_ROWS, _SURE, _GAP = 200, 2.5, 0.5


def optimism(data: Dataset) -> float:
    """A low estimate, as a share of the rows; 0 unless the model is wrong far less often than its leads foretell."""
    if data.truth is None or len(data.goal.decisions) != 1 or len(data.rows) < _FEWEST_ROWS:
        return 0.0
    # It loosens the limit on each label's recall too, and that limit is all that guards a rare label.
    if data.is_rare.any():
        return 0.0
    scores = data.scores[:, data.goal.decisions[0].columns]
    scores = np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    is_true = data.truth == np.arange(scores.shape[1])
    leads = scores[is_true] - np.where(is_true, -np.inf, scores).max(axis=1)
    # A logistic tail is fitted to leads that are low but safe.
    low = np.quantile(leads, _QUANTILES)
    if low[0] <= 0 or (np.diff(low) <= 0).any():
        return 0.0
    tail = np.polyfit(low, special.logit(_QUANTILES), 1)
    foretold = len(leads) * special.expit(tail[1])
    missing, doubt = foretold - np.count_nonzero(leads <= 0), np.sqrt(foretold)
    # Labels that the model made itself are never wrong either, but leave no gap above zero.
    edge = _GAP * low[0]
    has_gap = np.count_nonzero(leads <= edge) < 0.5 * len(leads) * special.expit(np.polyval(tail, edge))
    is_trained = has_gap and missing > max(foretold / 2, _SURE * doubt)
    return float((missing - STANDARD_ERRORS * doubt) / len(leads)) if is_trained else 0.0
