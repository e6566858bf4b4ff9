"""The table's columns, in order. Each module here defines one."""

from . import accuracy, attached, edits, findings, gate, overhead, traced

COLUMNS = [traced.COLUMN, attached.COLUMN, overhead.COLUMN, findings.COLUMN, accuracy.COLUMN, gate.COLUMN, edits.COLUMN]
