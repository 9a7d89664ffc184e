"""The steps of a schedule, most as rules for the copier. docs/schedules.md describes them."""
