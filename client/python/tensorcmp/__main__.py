"""Runs the tensorcmp command, for `python -m tensorcmp`."""

from tensorcmp_programs import command

command()
