"""The back end on kafka-python."""
