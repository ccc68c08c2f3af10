"""Bearer tokens for SASL. Both clients log in with the same ones."""
