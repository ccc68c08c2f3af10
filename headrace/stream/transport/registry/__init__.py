"""A schema registry that speaks Confluent's API."""
