"""The quantiser of a reloadable core, whose structure and formats must serve other models of the same shape."""
