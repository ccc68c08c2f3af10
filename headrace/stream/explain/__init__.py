"""Why a model predicts what it does, found by asking it about events that are partly swapped."""
