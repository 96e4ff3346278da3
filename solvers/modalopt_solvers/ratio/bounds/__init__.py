"""The ways to prove that no point passes a threshold. `ratio.methods` lists them."""
