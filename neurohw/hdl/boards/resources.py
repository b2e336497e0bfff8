from neurohw.hdl.resources import RESOURCE_NAMES  # noqa: F401
