"""Formulas, from their text."""

import weakref

from ._errors import Error, c_text
from ._library import Handle, Text, lib


def parse(text: str) -> Handle:
    """A kw_formula, which lasts as long as the returned object."""
    formula, message = Handle(), Text()
    if lib.kw_formula_parse(c_text("the formula", text), formula, *message.arguments):
        raise Error(str(message))
    weakref.finalize(formula, lib.kw_formula_destroy, formula.value).atexit = False
    return formula
