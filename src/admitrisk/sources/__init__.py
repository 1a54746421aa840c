"""Readers, one module for each format, and the kit that they share.

To add a format, read `formats` (the two functions and the registry), `inputs.Input` (what was found),
`context.Context` (reading it) and `fields` (the kinds of column). `synpuf` is a whole example.
"""

from admitrisk.sources.context import Context
from admitrisk.sources.fields import Choice, Code, Date, Field, Flag, Id, Integer, Name, Number, Result, Text
from admitrisk.sources.finding import find_inputs
from admitrisk.sources.inputs import Input

__all__ = [
    "Choice",
    "Code",
    "Context",
    "Date",
    "Field",
    "Flag",
    "Id",
    "Input",
    "Integer",
    "Name",
    "Number",
    "Result",
    "Text",
    "find_inputs",
]
