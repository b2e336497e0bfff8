from .backpropagation import MLPClassifier, MLPRegressor
from .competitive import KohonenMap, WinnerTakeAll
from .estimator import Estimator, FitWarning, to_netlist
from .fuzzy import FuzzyClassifier
from .genetic import GeneticClassifier, evolve
from .luts.estimator import LutClassifier
from .on_chip import OnChipLayer, lms_filter
from .rbf import RBFClassifier, RBFRegressor
from .rules import RULES, Rule, learn, learn_in_time
from .single_layer import HebbianNeuron, LinearRegressor, PerceptronClassifier

__all__ = [
    "RULES", "Estimator", "FitWarning", "FuzzyClassifier", "GeneticClassifier", "HebbianNeuron", "KohonenMap",
    "LinearRegressor", "LutClassifier", "MLPClassifier", "MLPRegressor", "OnChipLayer", "PerceptronClassifier",
    "RBFClassifier", "RBFRegressor", "Rule", "WinnerTakeAll", "evolve", "learn", "learn_in_time",
    "lms_filter", "to_netlist",
]  # fmt: skip
