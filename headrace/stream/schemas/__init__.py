"""Values that are written against a schema, read as the JSON that would say the same. No I/O."""
