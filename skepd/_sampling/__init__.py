"""Drawing rows with known chances, and estimates from the answers to them."""
