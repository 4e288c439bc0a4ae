"""Which earlier steps a statement waits for, for the run's graph."""

from ..interpret.footprint import Footprint

Steps = frozenset[str]


def note_dependencies(step: str, code: Footprint, steps_of: dict[str, Steps], *, is_assignment: bool) -> Steps:
    """`steps_of` holds, for each variable, the steps whose calls it comes from. Returns those that this step needs."""
    needs = Steps().union(*(steps_of.get(name, ()) for name in code.reads))
    given = Steps([step]) if code.sites else needs
    changed = {name for name, _ in code.mutates if name in steps_of}
    for name in code.assigns | changed:
        is_replaced = bool(code.sites) or (is_assignment and name not in changed)
        steps_of[name] = given if is_replaced else given | steps_of.get(name, Steps())
    return needs
