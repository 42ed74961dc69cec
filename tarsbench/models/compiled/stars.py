"""Stars inside a kernel. They run from -2 to 2, as in `Scale.to_stars`."""

from tarsbench.models.compiled.jit import inline

LOWEST_STAR = -2
STAR_RANGE = 4


@inline
def level_to_stars(level: float, top_level: int) -> float:
    """A level from 0 to `top_level`, which need not be whole, in stars."""
    return level * STAR_RANGE / max(top_level, 1) + LOWEST_STAR
