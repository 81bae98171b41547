"""Money is nodes: what each costs, and whose requests hold it."""
