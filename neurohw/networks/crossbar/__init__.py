"""A trained network's dense layers as arrays of conductances, with op-amp neurons and converters at their edges."""
