"""Arrays of records and of dates, and other stand-ins that are made of plain traced arrays."""

from . import calls, date_functions, objects, record_functions  # noqa: F401  (they register)
