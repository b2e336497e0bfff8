"""The numbers of the student's training that were found by trial, on networks outside the benchmarks."""

import numpy as np

# The distillation set
MOST_SAMPLES = 49_152
MOST_VALUES = 12_000_000
CHUNKS_IF_ALL_KEPT = 3
MOST_CHUNKS = 24
SOFT_SHARE = 10
"""The softmax is softened until this many times the allowed share of misses lie within its temperature."""
EASY_SHARE = 0.04
"""The share that is kept of the samples far from any boundary."""
LABEL_WEIGHT = 0.5

# The price of a weight
# A weight of u steps is charged CELLS_PER_LOG * log(1 + u / KNEE) cells, and adds up to EDGE_NOISE steps² of noise.
KNEE = 2.0
CELLS_PER_LOG = 3.0
EDGE_NOISE = 0.15
EDGE_SHARE = 0.35
"""The price of a cell, as a share of the loss that falls to each edge."""

# Pruning
PRUNING_EPOCHS = 50
COOLING_EPOCHS = 20
# The second bounds the work in an epoch, until pruning has made a large network small.
STEPS_PER_EPOCH = 300
EDGE_STEPS_PER_EPOCH = 1_500_000
FIRST_MARKUP = 6
FIRST_KNEE = 40
LEARNING_RATE = 0.01
MOST_LEARNING_RATE = 0.03
COOLING_RATE = 0.003

# Cutting weights into terms
BATCHES = 160
PROBES = 2
GRAM_SAMPLES = 10_000
GRAM_WORK = 3e9
FULL_EFFORT_EDGES = 1800
"""A larger student gets fewer samples and steps for each unit, and its terms are not improved."""
ANNEALING_ATTEMPTS = 1000
ANNEALING_TEMPERATURE = 0.5
CELLS_PER_TERM = 0.3
"""What a term costs beyond its bits."""
UNSEEN_SPREAD = 0.02
TRUST = 0.4
"""The share of the loss's slope that a unit follows. Following all of it buys terms that only fit these samples."""
MOST_WEIGHT_GROWTH = 1000
SETTLING_STEPS = 150
SETTLING_RATE = 0.001
HIDDEN_SCALES = 2 ** (np.arange(-3, 4) / 8)
OUTPUT_SCALES = 2 ** (np.arange(4) / 4)
LASTING_SHARE = 0.05
"""Of the loss from a new scale. The units that are still real-valued make up for the rest."""

# The search. Errors are shares of the budget, and regularisation is a power of 2 in the learning rate.
AIM = 0.97
FIRST_REGULARISATIONS = (0.0, -0.8)
REGULARISATION_LIMITS = (-4.0, 2.5)
FLOAT_SHARE_AIMS = (0.78, 0.64)
MOST_FLOAT_SHARE = 0.94
GOOD_FLOAT_SHARES = 0.6, 0.85
# Beyond the first, pruned students are given no retreat; beyond the second, no last round of pruning either.
HOPELESS_SHARE = 1.5
FAR_OFF_SHARE = 4
LOG_SHARE_PER_REGULARISATION = 0.5
FEW_EDGES = 300
FIRST_NOISE = 0.8
"""The share that cutting usually adds at the distillation set's first guess of the loss."""
CUTTING_ROUNDS = 3
RETREATS = 3
RETREAT = 0.96
"""The factor on the share that is aimed for, each time that no cut is within it."""
LEAST_ADDER_BITS_PER_EDGE = 2.5
