"""What holds other values: views of arrays, records, text, tuples and enums, and the loops over them."""
